//! Growing and shrinking a cluster, and moving its regions by hand.

use std::net::TcpStream;

use basaltdb_chaos::{Cluster, grow_and_shrink};
use basaltdb_client::{Client, ClientOptions, Switch};
use tempfile::tempdir;

use crate::support::{
    BINARY, Server, assert_contains, basalt, eventually, refusal, shell, start_command, tool,
    try_shell,
};

#[tokio::test(flavor = "multi_thread")]
async fn a_busy_cluster_grows_loses_a_node_shrinks_and_restarts_with_no_error() {
    let seed = std::env::var("CHAOS_SEED").map_or(1, |seed| seed.parse().unwrap());
    let report =
        grow_and_shrink(BINARY, seed).await.unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    println!("seed {seed}: {report}");
}

fn failure_of(arguments: &[&str]) -> String {
    let output = basalt(arguments).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    String::from_utf8(output.stderr).unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_on_everybodys_masters_is_decommissioned_and_the_cluster_goes_on() {
    let mut cluster = Cluster::start(BINARY, 4, &[]).await.unwrap();
    let [first, second, third] = [0, 1, 2].map(|node| cluster.addresses()[node].to_string());
    shell(&first, "create 't', 'f', SPLITS => ['b', 'c', 'd']; put 't', 'a', 'f:q', 'kept'");
    // Through the very node that leaves, and again once it has.
    for door in [&first, &second] {
        let (code, text) = tool(&["decommission", &first, "--connect", door]);
        assert_eq!(code, 0, "{text}");
        assert_contains(&text, &format!("{first} has left"));
    }
    assert!(cluster.wait_for_exit(0).await.unwrap().success());
    assert_contains(&cluster.logs(), "decommissioned: this node has left its cluster");
    let order =
        |words: &[&str]| failure_of(&[&["decommission", "--connect", &second], words].concat());
    assert_contains(&order(&[&third]), "add a node first");
    assert_contains(&order(&[&first, "--cancel"]), "no member of the cluster");
    assert_contains(&order(&["127.0.0.1:1"]), "no node of the cluster is at");

    cluster.kill_all().await.unwrap();
    for node in 1..4 {
        cluster.restart(node).await.unwrap();
    }
    let (folder, masters) = (tempdir().unwrap(), [&*first, &second, &third].join(","));
    let joined = Server::start(folder.path(), &["--masters", &masters, "--rack", "Row-2"]);
    assert_contains(&joined.shell("get 't', 'a'"), "value=kept");
    eventually("it is healthy, and shows the rack", || {
        let (code, text) = tool(&["status", "--connect", &joined.address]);
        code == 0 && text.contains(" row-2 ") && !text.contains(&first)
    });
    let said = refusal(start_command(cluster.data_folder(0), &["--masters", &masters]));
    assert_contains(&said, "which was decommissioned");
}

#[test]
fn a_local_cluster_goes_on_without_a_decommissioned_node() {
    let folder = tempdir().unwrap();
    let listen = format!("127.{}.{}.1", rand::random_range(1..255), rand::random::<u8>());
    let arguments = ["--nodes", "4", "--listen", &listen, "--rebuild-after", "1h 30m"];
    let server = Server::start(folder.path(), &arguments);
    server.shell("create 't', 'f', SPLITS => ['b']; put 't', 'a', 'f:q', 'kept'");
    let last = server.address.rsplit(',').next().unwrap();
    assert_eq!(tool(&["decommission", last, "--connect", &server.address]).0, 0);
    eventually("its process ends", || TcpStream::connect(last).is_err());
    assert_contains(&server.shell("status; get 't', 'a'"), "3 servers, 0 dead");
}

#[tokio::test(flavor = "multi_thread")]
async fn regions_go_where_they_are_sent_and_leave_a_drained_server() {
    let cluster = Cluster::start(BINARY, 4, &[]).await.unwrap();
    let address = cluster.addresses()[0].to_string();
    let client = Client::connect(cluster.addresses().to_vec(), ClientOptions::default());
    let (admin, table) = (client.await.unwrap().admin(), "t".parse().unwrap());
    let text =
        shell(&address, "balance_switch false; create 't', 'f'; put 't', 'a', 'f:q', 'kept'");
    assert_contains(&text, "Previous balancer state : true");
    assert_eq!(admin.balance().await.unwrap(), None);
    let locate = async || admin.regions(&table).await.unwrap().remove(0);
    let (region, servers) =
        (locate().await.region, admin.cluster_status().await.unwrap().live_servers);
    // One of the four has no replica.
    for server in &servers {
        shell(&address, &format!("move '{}', '{}'", region.encoded_name(), server.name));
        assert_eq!(locate().await.server, server.name);
    }
    admin.move_region(&region, None).await.unwrap();
    let holder = locate().await.server;
    assert_ne!(holder, servers[3].name);

    admin.drain_server(&holder).await.unwrap();
    assert_eq!(admin.drained_servers().await.unwrap(), std::slice::from_ref(&holder));
    assert!(admin.move_region(&region, Some(&holder)).await.is_err());
    eventually("it holds nothing", || {
        let text = tool(&["status", "--connect", &address]).1;
        text.contains(" draining ") && text.contains("moving: 0,") && !text.contains("note:")
    });
    assert_ne!(locate().await.server, holder);
    let node = holder.address.to_string();
    assert_eq!(tool(&["decommission", "--cancel", &node, "--connect", &address]).0, 0);
    assert_eq!(admin.drained_servers().await.unwrap(), []);
    admin.move_region(&region, Some(&holder)).await.unwrap();
    assert_contains(&shell(&address, "get 't', 'a'"), "value=kept");

    assert!(admin.set_switch(Switch::Splits, false).await.unwrap());
    let refused = try_shell(&address, "split 't', 'm'").stdout;
    assert_contains(&String::from_utf8_lossy(&refused), "the split switch is off");
    shell(&address, "splitormerge_switch 'SPLIT', true; split 't', 'm'; balance_switch true");
    assert_contains(&shell(&address, "balancer"), "Balancer ran");
}

#[test]
fn senseless_settings_for_moves_are_refused() {
    let folder = tempdir().unwrap();
    for (option, value, reason) in [
        ("--rack", "two words", "letters, digits"),
        ("--rebuild-after", "10", "with its unit"),
        ("--rebuild-after", "0s", "give at least 1s"),
        ("--transfer-rate", "0", "give at least 1.0 MiB"),
    ] {
        assert_contains(&refusal(start_command(folder.path(), &[option, value])), reason);
    }
}
