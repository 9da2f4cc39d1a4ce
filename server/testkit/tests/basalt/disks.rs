//! One node, which has no other to lean on, and a disk that fills up or rots.

use std::sync::Arc;
use std::time::Duration;

use basaltdb_client::{Client, ClientOptions, Error, FamilySchema, Get, Put, Table, TableSchema};
use basaltdb_node::{Node, NodeOptions};
use basaltdb_runtime::disk::{Disk, MemoryDisk};
use basaltdb_runtime::time::SystemClock;

async fn start(disk: &MemoryDisk) -> (Node, Client) {
    let mut options = NodeOptions::new(64 << 20);
    (options.port, options.zookeeper_port) = (0, None);
    options.replication.segment_bytes = 1 << 20;
    let node = Node::start(options, Arc::new(disk.clone()), Arc::new(SystemClock)).await.unwrap();
    let client = connect(&node, ClientOptions::default()).await;
    (node, client)
}

async fn connect(node: &Node, options: ClientOptions) -> Client {
    Client::connect([node.address().clone()], options).await.unwrap()
}

/// For calls that are to be retried in vain.
async fn hasty(node: &Node, table: &Table) -> Table {
    let options = ClientOptions { operation_timeout: Duration::from_secs(2), ..Default::default() };
    connect(node, options).await.table(table.name().clone())
}

async fn filled_table(client: &Client, name: &str) -> Table {
    let schema = TableSchema::new(name.parse().unwrap(), [FamilySchema::new("f")]);
    let table = client.table(schema.name.clone());
    client.admin().create_table(schema).await.unwrap();
    table.put(put("row")).await.unwrap();
    table
}

fn put(row: &'static str) -> Put {
    Put::new(row).column("f", "q", "v")
}

async fn has(table: &Table, row: &'static str) -> Result<bool, Error> {
    table.exists(Get::new(row)).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_full_disk_refuses_writes_serves_reads_and_recovers() {
    let disk = MemoryDisk::new(1);
    let (node, client) = start(&disk).await;
    let table = filled_table(&client, "t").await;
    let hasty = hasty(&node, &table).await;
    disk.set_free_bytes(Some(2 << 20));
    let refusal = loop {
        if let Err(error) = hasty.put(put("filler")).await {
            break error;
        }
    };
    assert!(refusal.to_string().contains("disk is nearly full"), "{refusal}");
    disk.set_free_bytes(Some(0));
    assert!(!hasty.put(put("refused")).await.unwrap_err().is_outcome_unknown());
    assert_eq!(has(&table, "row").await, Ok(true));
    disk.set_free_bytes(None);
    table.put(put("later")).await.unwrap();
    assert_eq!((has(&table, "later").await, has(&table, "refused").await), (Ok(true), Ok(false)));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rotten_file_fails_its_own_reads_and_no_others() {
    let disk = MemoryDisk::new(1);
    let (node, client) = start(&disk).await;
    let rotten = filled_table(&client, "rotten").await;
    client.admin().flush_table(rotten.name()).await.unwrap();
    let sound = filled_table(&client, "sound").await;
    drop(node);
    // Enough to reach the summary, so that the file cannot even be opened.
    let path = disk.rot(|path| path.ends_with(".sorted"), |_| false).unwrap();
    let file = disk.open(&path).await.unwrap();
    let length = file.length().await.unwrap() as usize;
    let mut bytes = file.read_at(0, length).await.unwrap().to_vec();
    bytes.iter_mut().step_by(4).for_each(|byte| *byte ^= 1);
    file.write_at(0, bytes.into()).await.unwrap();

    let (node, client) = start(&disk).await;
    let error = has(&hasty(&node, &rotten).await, "row").await.unwrap_err();
    assert!(error.to_string().contains(".sorted is damaged"), "{error}");
    assert_eq!(has(&client.table(sound.name().clone()), "row").await, Ok(true));
}
