//! Several real processes.

use std::net::TcpStream;

use basaltdb_chaos::{Cluster, survive_kills};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::tempdir;

use crate::support::{BINARY, Server, assert_contains, eventually, shell};

#[tokio::test(flavor = "multi_thread")]
async fn no_acknowledged_write_is_lost_to_splits_and_kills() {
    let seed = std::env::var("CHAOS_SEED").map_or(1, |seed| seed.parse().unwrap());
    let report =
        survive_kills(BINARY, seed).await.unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    println!("seed {seed}: {report}");
}

#[test]
fn a_local_cluster_outlives_one_node_and_stops_together() {
    let folder = tempdir().unwrap();
    let listen = format!("127.{}.{}.1", rand::random_range(1..255), rand::random::<u8>());
    let arguments = ["--nodes", "3", "--listen", &listen];
    let server = Server::start(folder.path(), &arguments);
    let addresses: Vec<String> = server.address.split(',').map(str::to_owned).collect();
    server.shell(
        "create 't', 'f', SPLITS => ['b', 'c']; put 't', 'a', 'f:q', '1'; put 't', 'b', 'f:q', '2'",
    );
    assert_contains(
        &server.shell("status"),
        "1 active master, 2 backup masters, 3 servers, 0 dead",
    );
    let regions = server.shell("list_regions 't'");
    addresses.iter().for_each(|address| assert_contains(&regions, &address.replace(':', ",")));

    kill_process(
        Pid::from_raw(server.printed("node-1  pid").parse().unwrap()).unwrap(),
        Signal::KILL,
    )
    .unwrap();
    assert_contains(&server.shell("put 't', 'c', 'f:q', '3'; count 't'"), "3 row(s)");
    eventually("the master sees the death", || {
        server.shell("status").contains("2 servers, 1 dead")
    });
    assert!(server.stop(Signal::TERM).success());
    assert!(addresses.iter().all(|address| TcpStream::connect(address).is_err()));

    // The port is picked anew, so every node comes back at an address that the catalog lacks.
    let server = Server::start(folder.path(), &arguments);
    assert_contains(&server.shell("count 't'"), "3 row(s)");
    let addresses: Vec<String> = server.address.split(',').map(str::to_owned).collect();
    server.stop(Signal::KILL);
    eventually("the nodes follow their parent", || {
        addresses.iter().all(|it| TcpStream::connect(it).is_err())
    });
}

#[test]
fn a_lone_node_grows_to_three_masters() {
    let folders = [(); 3].map(|()| tempdir().unwrap());
    let first = Server::start(folders[0].path(), &[]);
    let others =
        [1, 2].map(|index| Server::start(folders[index].path(), &["--masters", &first.address]));
    eventually("both are promoted", || {
        others.iter().all(|it| it.shell("status").contains("2 backup masters"))
    });
    others[0].shell("create 't', 'f'; put 't', 'row', 'f:q', 'kept'");
    first.stop(Signal::KILL);
    assert_contains(&others[1].shell("create 'u', 'f'; get 't', 'row'"), "value=kept");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_emptied_founder_joins_as_a_new_node_and_is_refilled() {
    let mut cluster = Cluster::start(BINARY, 3, &[]).await.unwrap();
    let address = cluster.addresses()[0].to_string();
    shell(&address, "create 't', 'f'; put 't', 'row', 'f:q', 'kept'");
    eventually("every node has the table", || {
        cluster.addresses().iter().all(|it| shell(&it.to_string(), "list").contains("1 row(s)"))
    });
    cluster.kill(0).await.unwrap();
    std::fs::remove_dir_all(cluster.data_folder(0)).unwrap();
    cluster.restart(0).await.unwrap();
    assert_contains(&shell(&address, "get 't', 'row'"), "value=kept");
    eventually("the old node is forgotten", || {
        shell(&address, "status").contains("2 backup masters, 3 servers, 0 dead")
    });
    cluster.kill(1).await.unwrap();
    assert_contains(&shell(&address, "put 't', 'new', 'f:q', 'v'; count 't'"), "2 row(s)");
}
