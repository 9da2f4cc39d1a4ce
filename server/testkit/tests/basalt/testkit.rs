//! The test kit itself.

use std::net::TcpListener;

use basaltdb_testkit::Basalt;
use basaltdb_testkit::client::{Get, Put};

#[test]
fn it_needs_no_runtime_and_leaves_no_folder() {
    let basalt = Basalt::start().unwrap();
    let folder = basalt.folder().to_owned();
    assert!(folder.join("node-0/IDENTITY").exists());
    drop(basalt);
    assert!(!folder.exists());
}

#[test]
fn a_node_that_cannot_start_says_why() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    let error = Basalt::start_with(1, |options| options.port = port).err().unwrap();
    assert!(error.to_string().contains("cannot listen on"), "{error}");
}

#[tokio::test]
async fn data_survives_a_restart() {
    let mut basalt = Basalt::start().unwrap();
    let table = basalt.create_table("t", ["f"]).await.unwrap();
    table.put(Put::new("r").column("f", "q", "v")).await.unwrap();
    basalt.restart_node(0).unwrap();
    assert_eq!(table.get(Get::new("r")).await.unwrap().value("f", "q"), Some(&b"v"[..]));
}

#[tokio::test]
async fn three_nodes_outlive_the_first() {
    let mut basalt = Basalt::start_cluster(3).unwrap();
    let table = basalt.create_table("t", ["f"]).await.unwrap();
    table.put(Put::new("r").column("f", "q", "v")).await.unwrap();
    basalt.stop_node(0);
    assert!(table.exists(Get::new("r")).await.unwrap());
    basalt.create_table("u", ["f"]).await.unwrap();
}
