//! SIGTERM hands over leadership first.

use basaltdb_chaos::Cluster;
use basaltdb_client::{Client, ClientOptions, Get, Increment};
use rustix::process::Signal;
use tempfile::tempdir;

use crate::support::{BINARY, Server, assert_contains, eventually, shell};

#[tokio::test(flavor = "multi_thread")]
async fn a_rolling_restart_hands_over_every_region_and_fails_no_call() {
    let mut cluster = Cluster::start(BINARY, 3, &[]).await.unwrap();
    let addresses = cluster.addresses().to_vec();
    shell(&addresses[0].to_string(), "create 't', 'f', SPLITS => ['1', '2', '3', '4', '5']");
    let client = Client::connect(addresses, ClientOptions::default()).await.unwrap();
    let (table, rows) = (client.table("t".parse().unwrap()), ["0", "1", "2", "3", "4", "5"]);
    let (stop, mut stopped) = tokio::sync::oneshot::channel::<()>();
    let count = async {
        let mut rounds = 0;
        while stopped.try_recv().is_err() {
            for row in rows {
                table.increment(Increment::new(row).column("f", "n", 1)).await.unwrap();
            }
            rounds += 1_i64;
        }
        rounds
    };
    let roll = async {
        for node in 0..3 {
            assert!(cluster.terminate(node).await.unwrap().success());
            cluster.restart(node).await.unwrap();
        }
        stop.send(()).unwrap();
    };
    let (rounds, ()) = tokio::join!(count, roll);
    for row in rows {
        let counted = table.get(Get::new(row)).await.unwrap();
        assert_eq!(counted.value("f", "n").unwrap(), rounds.to_be_bytes());
    }
    assert_contains(&cluster.logs(), "handed over leadership kept=0");
}

#[test]
fn a_node_with_nobody_to_hand_over_to_stops_all_the_same() {
    let folders = [(); 2].map(|()| tempdir().unwrap());
    let first = Server::start(folders[0].path(), &[]);
    let second = Server::start(folders[1].path(), &["--masters", &first.address]);
    eventually("both serve", || first.shell("status").contains("2 servers"));
    first.shell("create 't', 'f', SPLITS => ['m']; put 't', 'row', 'f:q', 'kept'");
    second.stop(Signal::KILL);
    assert!(first.stop(Signal::TERM).success());
}
