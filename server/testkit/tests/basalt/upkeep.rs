//! Purge points and expiry: what they change, and when a leader logs them by itself.

use std::time::Duration;

use basaltdb_testkit::client::{
    Admin, Check, Delete, Error, FamilySchema, Get, Put, Refusal, Scan, Table, TableSchema,
};
use basaltdb_testkit::{Basalt, NodeOptions};

fn eager(options: &mut NodeOptions) {
    options.region.upkeep_pause = Duration::from_millis(80);
    options.region.purge_markers_min = 2;
}

fn schema(family: FamilySchema, attributes: &[(&str, &str)]) -> TableSchema {
    let mut schema = TableSchema::new("t".parse().unwrap(), [family]);
    attributes.iter().for_each(|(key, value)| schema.attributes.set(key, value));
    schema
}

async fn create(basalt: &Basalt, schema: TableSchema) -> (Admin, Table) {
    let client = basalt.client().await.unwrap();
    client.admin().create_table(schema.clone()).await.unwrap();
    (client.admin(), client.table(schema.name))
}

/// Waits until not even a raw scan finds anything.
async fn emptied(table: &Table) {
    for _ in 0..3000 {
        if table.scan(Scan::new().raw()).collect().await.unwrap().is_empty() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("the cells were never dropped");
}

#[tokio::test]
async fn a_marker_hides_older_puts_until_a_major_compaction_even_across_a_restart() {
    let mut basalt = Basalt::start().unwrap();
    let (admin, table) = create(&basalt, schema(FamilySchema::new("f"), &[])).await;
    let put = |qualifier| table.put(Put::new("r").column_at("f", qualifier, 1, "v"));
    table.delete(Delete::new("r").family_up_to("f", 5)).await.unwrap();
    admin.flush_table(table.name()).await.unwrap();
    admin.compact_table(table.name()).await.unwrap();
    put("before").await.unwrap();
    admin.major_compact_table(table.name()).await.unwrap();
    put("after").await.unwrap();
    basalt.stop_node(0);
    basalt.restart_node(0).unwrap();
    let row = table.get(Get::new("r")).await.unwrap();
    assert_eq!(row.cells().map(|cell| cell.qualifier).collect::<Vec<_>>(), [b"after"]);
}

#[tokio::test]
async fn markers_go_by_themselves_when_they_dominate_or_the_period_has_passed() {
    let basalt = Basalt::start_with(1, eager).unwrap();
    let (admin, table) = create(&basalt, schema(FamilySchema::new("f"), &[])).await;
    for row in ["a", "b"] {
        table.delete(Delete::new(row)).await.unwrap();
    }
    admin.flush_table(table.name()).await.unwrap();
    emptied(&table).await;

    let period = [("hbase.hregion.majorcompaction", "100")];
    admin.modify_table(schema(FamilySchema::new("f"), &period)).await.unwrap();
    table.delete(Delete::new("a")).await.unwrap();
    emptied(&table).await;
}

#[tokio::test]
async fn an_idle_region_gives_back_the_space_of_expired_cells() {
    let basalt = Basalt::start_with(1, eager).unwrap();
    let (admin, table) = create(&basalt, schema(FamilySchema::new("f").with("TTL", 1), &[])).await;
    table.put(Put::new("r").column("f", "q", "v")).await.unwrap();
    admin.flush_table(table.name()).await.unwrap();
    emptied(&table).await;
}

#[tokio::test]
async fn a_read_only_table_refuses_every_write_until_it_is_altered_back() {
    let basalt = Basalt::start().unwrap();
    let read_only = |value| schema(FamilySchema::new("f"), &[("READONLY", value)]);
    let (admin, table) = create(&basalt, read_only("false")).await;
    let put = Put::new("r").column("f", "q", "v");
    table.put(put.clone()).await.unwrap();
    admin.modify_table(read_only("true")).await.unwrap();
    let conditional = table.check_and_mutate(Check::absent("f", "q"), put.clone()).await.map(drop);
    for result in [table.put(put).await, table.delete(Delete::new("r")).await, conditional] {
        assert!(matches!(result, Err(Error::Refused(Refusal::InvalidArgument(_)))), "{result:?}");
    }
    assert!(table.exists(Get::new("r")).await.unwrap());
    admin.modify_table(read_only("false")).await.unwrap();
    table.delete(Delete::new("r")).await.unwrap();
}
