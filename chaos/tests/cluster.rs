//! The harness itself, with a shell script standing in for the binary.

#![allow(clippy::disallowed_methods)]

use std::fs;
use std::path::Path;

use basaltdb_chaos::Cluster;
use rustix::process::{Pid, test_kill_process};

const STAND_IN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stand-in.sh");

fn read(cluster: &Cluster, node: usize, file: impl AsRef<Path>) -> String {
    fs::read_to_string(cluster.data_folder(node).join(file)).unwrap().trim().to_owned()
}

fn pid(cluster: &Cluster, node: usize) -> Pid {
    Pid::from_raw(read(cluster, node, "pid").parse().unwrap()).unwrap()
}

fn exists(pid: Pid) -> bool {
    test_kill_process(pid).is_ok()
}

#[tokio::test]
async fn nodes_start_together_stop_restart_and_leave_nothing_behind() {
    let mut cluster = Cluster::start(STAND_IN, 3, &["--memory", "64MiB"]).await.unwrap();
    let [first, second, third] = cluster.addresses() else { panic!("three nodes") };
    let expected = format!(
        "start --data {} --listen {} --advertise {1} --port {} --zookeeper-port {} \
         --masters {first},{second},{third} --memory 64MiB",
        cluster.data_folder(1).display(),
        second.host,
        first.port,
        cluster.zookeeper_port(),
    );
    assert_eq!(read(&cluster, 1, "arguments"), expected);

    let killed = pid(&cluster, 0);
    cluster.kill(0).await.unwrap();
    assert!(!exists(killed));
    assert!(cluster.kill(0).await.is_err());
    assert_eq!(cluster.terminate(1).await.unwrap().code(), Some(7));
    cluster.restart(0).await.unwrap();
    assert!(cluster.restart(0).await.is_err());
    cluster.kill_all().await.unwrap();
    cluster.restart_all().await.unwrap();
    cluster.check_running().unwrap();

    let (pids, data) =
        ([0, 1, 2].map(|node| pid(&cluster, node)), cluster.data_folder(0).to_owned());
    assert_eq!(pids.map(exists), [true; 3]);
    drop(cluster);
    assert_eq!(pids.map(exists), [false; 3]);
    assert!(!data.exists());
}

#[tokio::test]
async fn a_node_that_fails_to_start_has_its_log_shown() {
    let error = Cluster::start(STAND_IN, 1, &["--fail"]).await.err().unwrap().to_string();
    assert!(
        error.contains("node 0 stopped by itself") && error.contains("told to fail"),
        "{error}"
    );
}
