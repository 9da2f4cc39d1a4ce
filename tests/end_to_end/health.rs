//! `basalt status` and `basalt check`.

use std::path::Path;

use basaltdb_chaos::Cluster;
use basaltdb_client::{Client, ClientOptions, Put};
use rustix::process::Signal;
use serde_json::Value;
use tempfile::tempdir;

use crate::support::{BINARY, Server, assert_contains, eventually, shell, tool};

fn status(address: &str) -> Value {
    let (code, json) = tool(&["status", "--json", "--connect", address]);
    let status: Value = serde_json::from_str(&json).unwrap();
    assert_eq!(code, if status["is_healthy"] == true { 0 } else { 3 });
    status
}

fn kinds(status: &Value) -> Vec<&str> {
    status["findings"].as_array().unwrap().iter().map(|it| it["kind"].as_str().unwrap()).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn status_and_check_follow_a_cluster_as_it_loses_nodes_and_gets_them_back() {
    let mut cluster = Cluster::start(BINARY, 3, &[]).await.unwrap();
    let [address, second, third] = [0, 1, 2].map(|node| cluster.addresses()[node].to_string());
    shell(&address, "create 't', 'f', SPLITS => ['m']; put 't', 'a', 'f:q', '1'");
    shell(&address, "create 'off', 'f'; disable 'off'");
    eventually("all is well", || kinds(&status(&address)).is_empty());
    let nodes = status(&address)["nodes"].as_array().unwrap().clone();
    assert_eq!(nodes.iter().filter(|node| node["role"] == "master").count(), 1);
    assert!(nodes.iter().all(|node| node["condition"] == "live" && node["replica_count"] == 3));
    let (code, text) = tool(&["check", "--connect", &address]);
    assert_eq!(code, 0, "{text}");
    assert_contains(&text, "off: 0 B; regions: 1 equal, 0 different, 0 not checked");
    assert_contains(&text, "regions: 2 equal, 0 different, 0 not checked\nok");
    assert_eq!(tool(&["check", "missing", "--connect", &address]).0, 1);

    cluster.kill(2).await.unwrap();
    let degraded = ["node_down", "under_replicated", "under_replicated"];
    eventually("the loss shows", || kinds(&status(&address)) == degraded);
    let (code, text) = tool(&["status", "--connect", &address]);
    assert_eq!(code, 3);
    assert_contains(&text, "problem: table t, 2 of 2 regions: only 2 of 3 replicas are up");
    assert_contains(&text, &format!("({third}) to return"));
    let (code, text) = tool(&["check", "t", "--connect", &address]);
    assert_eq!(code, 3);
    assert_contains(&text, &format!("  {third}: cannot connect"));
    assert_contains(&text, "0 equal, 0 different, 2 not checked\nFAILED");

    cluster.kill(1).await.unwrap();
    let alone = status(&address);
    assert_eq!(kinds(&alone), ["no_master", "no_leader", "no_leader", "node_down", "node_down"]);
    assert_contains(alone["findings"][0]["action"].as_str().unwrap(), &second);
    cluster.restart_all().await.unwrap();
    eventually("all is well again", || kinds(&status(&address)).is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn busy_replicas_are_compared_at_one_point() {
    let cluster = Cluster::start(BINARY, 3, &[]).await.unwrap();
    let address = cluster.addresses()[0].to_string();
    shell(&address, "create 't', 'f'");
    let client = Client::connect(cluster.addresses().to_vec(), ClientOptions::default());
    let table = client.await.unwrap().table("t".parse().unwrap());
    // Several steps' worth, in rows that are longer than a step.
    for row in ["a", "b"] {
        let column = |put: Put, name: u8| put.column("f", [name], vec![name; 100_000]);
        table.put((0..6).fold(Put::new(row), column)).await.unwrap();
    }
    let writing = tokio::spawn(async move {
        for count in 0_u64.. {
            table.put(Put::new("hot").column("f", "q", count.to_string())).await.unwrap();
        }
    });
    let (code, text) = tool(&["check", "--rate", "1MiB", "--connect", &address]);
    assert!(!writing.is_finished());
    writing.abort();
    assert_eq!(code, 0, "{text}");
    assert_contains(&text, "t: 1.1 MiB; regions: 1 equal, 0 different");
}

fn sorted_files(folder: &Path) -> Vec<std::path::PathBuf> {
    std::fs::read_dir(folder.join("files")).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// A file is swapped for a sound one with another value, which no checksum can notice.
#[tokio::test(flavor = "multi_thread")]
async fn check_finds_a_replica_that_differs() {
    let mut cluster = Cluster::start(BINARY, 3, &[]).await.unwrap();
    let address = cluster.addresses()[0].to_string();
    shell(&address, "create 'a', 'f'; put 'a', 'row', 'f:q', 'one', 5; flush 'a'");
    let folder = cluster.data_folder(2).to_owned();
    eventually("the first is flushed", || sorted_files(&folder).len() == 1);
    shell(&address, "create 'b', 'f'; put 'b', 'row', 'f:q', 'two', 5; flush 'b'");
    eventually("the second is flushed", || sorted_files(&folder).len() == 2);
    assert_eq!(tool(&["check", "--connect", &address]).0, 0);
    cluster.terminate(2).await.unwrap();
    let mut files = sorted_files(&folder);
    files.sort();
    std::fs::copy(&files[1], &files[0]).unwrap();
    cluster.restart(2).await.unwrap();
    eventually("all is well", || kinds(&status(&address)).is_empty());
    let (code, text) = tool(&["check", "--connect", &address]);
    assert_eq!(code, 3, "{text}");
    assert_contains(&text, "DIFFERENT: region");
    assert_contains(&text, &format!("  {}: hash", cluster.addresses()[2]));
    assert_contains(&text, "0 equal, 1 different");
    assert_contains(&text, "1 equal, 0 different");
}

#[test]
fn damage_to_an_only_replica_shows_in_both() {
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path(), &[]);
    server.shell("create 't', 'f'; put 't', 'row', 'f:q', 'value'; flush 't'");
    assert_contains(&tool(&["check", "--connect", &server.address]).1, "1 with a single replica");
    server.stop(Signal::TERM);
    let file = &sorted_files(folder.path())[0];
    let mut bytes = std::fs::read(file).unwrap();
    bytes[10] ^= 1;
    std::fs::write(file, bytes).unwrap();
    let server = Server::start(folder.path(), &[]);
    let (code, text) = tool(&["check", "--connect", &server.address]);
    assert_eq!(code, 3, "{text}");
    assert_contains(&text, "is damaged");
    eventually("the damage shows", || kinds(&status(&server.address)) == ["damaged"]);
    assert_contains(&tool(&["status", "--connect", &server.address]).1, "no sound replica is up");
}
