//! The buffered writer accounts for every write.

use std::sync::mpsc;
use std::time::Duration;

use basaltdb_testkit::Basalt;
use basaltdb_testkit::client::{
    Client, ClientOptions, Error, Get, Put, Refusal, RowMutations, Scan, WriteFailures,
};

fn put(row: usize, family: &str) -> Put {
    Put::new(format!("{row:04}")).column(family, "q", "v")
}

fn rows(failures: &WriteFailures) -> Vec<usize> {
    let rows = failures.writes.iter().map(|failed| str::from_utf8(failed.write.row()).unwrap());
    rows.map(|row| row.parse().unwrap()).collect()
}

#[tokio::test]
async fn each_write_is_applied_in_order_or_handed_back() {
    let basalt = Basalt::start().unwrap();
    let table = basalt.create_table("t", ["f"]).await.unwrap();
    let (mut writer, mut failed) = (table.buffered_writer().capacity_bytes(4096), Vec::new());
    for row in 0..500 {
        let family = if row % 100 == 99 { "unknown" } else { "f" };
        failed.extend(writer.write(put(row, family)).await.err());
        failed.extend(writer.write(Put::new("last").column("f", "q", row.to_string())).await.err());
    }
    failed.extend(writer.flush().await.err());
    assert_eq!(failed.iter().flat_map(rows).collect::<Vec<_>>(), [99, 199, 299, 399, 499]);
    assert!(matches!(failed[0].writes[0].error, Error::Refused(Refusal::NoSuchFamily { .. })));
    assert_eq!(table.scan(Scan::new()).collect().await.unwrap().len(), 496);
    assert_eq!(table.get(Get::new("last")).await.unwrap().value("f", "q"), Some(&b"499"[..]));

    let empty = writer.write(RowMutations::new()).await.unwrap_err();
    assert!(empty.to_string().starts_with("1 of the writes to table t failed"), "{empty}");
}

#[tokio::test]
async fn a_dropped_writer_hands_back_what_it_held() {
    let basalt = Basalt::start().unwrap();
    let table = basalt.create_table("t", ["f"]).await.unwrap();
    let (sender, left) = mpsc::channel();
    let mut writer =
        table.buffered_writer().on_drop(move |failures| sender.send(failures).unwrap());
    writer.write(put(0, "f")).await.unwrap();
    writer.flush().await.unwrap();
    // This runtime has one thread, so the batch that this starts cannot run before the drop.
    writer = writer.capacity_bytes(0);
    writer.write(put(1, "f")).await.unwrap();
    writer = writer.capacity_bytes(1 << 20);
    writer.write(put(2, "f")).await.unwrap();
    drop(writer);

    let left = left.try_recv().unwrap();
    assert_eq!(rows(&left), [1, 2]);
    assert!(
        left.writes[0].error.is_outcome_unknown() && !left.writes[1].error.is_outcome_unknown()
    );
}

#[tokio::test]
async fn without_a_cluster_it_fails_rather_than_grows() {
    let mut basalt = Basalt::start().unwrap();
    basalt.create_table("t", ["f"]).await.unwrap();
    let options = ClientOptions { operation_timeout: Duration::from_secs(2), ..Default::default() };
    let table =
        Client::connect(basalt.addresses(), options).await.unwrap().table("t".parse().unwrap());
    basalt.stop_node(0);
    let mut writer = table.buffered_writer().capacity_bytes(1000);
    for row in 0..100 {
        if let Err(failures) = writer.write(put(row, "f")).await {
            return assert_eq!(rows(&failures), Vec::from_iter(0..=row));
        }
    }
    panic!("it took far more than two buffers");
}
