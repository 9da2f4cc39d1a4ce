//! Namespaces, and changes to tables.

use std::time::Duration;

use basaltdb_testkit::Basalt;
use basaltdb_testkit::client::{
    Admin, Bytes, CompactionState, Delete, Error, FamilySchema, Get, Namespace, Put, Refusal,
    RegionLoad, Result, Scan, Table, TableName, TableSchema,
};

fn name(text: &str) -> TableName {
    text.parse().unwrap()
}

#[track_caller]
fn refusal<T: std::fmt::Debug>(result: Result<T>) -> Refusal {
    match result {
        Err(Error::Refused(refusal)) => refusal,
        other => panic!("it was not refused: {other:?}"),
    }
}

/// The table `t`, with the rows `a` and `x` in two regions and the families `f` and `g`.
async fn filled(basalt: &Basalt) -> (Admin, Table) {
    let client = basalt.client().await.unwrap();
    let families = [FamilySchema::new("f").with("VERSIONS", 3), FamilySchema::new("g")];
    client.admin().create_split_table(TableSchema::new(name("t"), families), ["m"]).await.unwrap();
    // A client of its own, which hears of no change from the admin's.
    let table = basalt.client().await.unwrap().table(name("t"));
    for row in ["a", "x"] {
        table.put(Put::new(row).column("f", "q", "v").column("g", "q", "v")).await.unwrap();
    }
    (client.admin(), table)
}

async fn cell_count(table: &Table) -> usize {
    let rows = table.scan(Scan::new()).collect().await.unwrap();
    rows.iter().map(|row| row.cells().count()).sum()
}

async fn start_keys(admin: &Admin) -> Vec<Bytes> {
    admin.regions(&name("t")).await.unwrap().into_iter().map(|it| it.region.range.start).collect()
}

#[tokio::test]
async fn a_namespace_holds_tables_and_goes_only_when_empty() {
    let mut basalt = Basalt::start().unwrap();
    let admin = basalt.client().await.unwrap().admin();
    assert_eq!(
        refusal(basalt.create_table("n:t", ["f"]).await),
        Refusal::NamespaceNotFound("n".into())
    );
    admin.create_namespace(Namespace::new("n").with("owner", "a")).await.unwrap();
    assert_eq!(
        refusal(admin.create_namespace(Namespace::new("n")).await),
        Refusal::NamespaceExists("n".into())
    );
    let modified = Namespace::new("n").with("team", "b");
    admin.modify_namespace(modified.clone()).await.unwrap();
    basalt.create_table("n:t", ["f"]).await.unwrap();
    basalt.create_table("t", ["f"]).await.unwrap();

    basalt.restart_node(0).unwrap();
    assert_eq!(admin.describe_namespace("n").await.unwrap(), modified);
    let all = [Namespace::new("default"), Namespace::new("hbase"), modified];
    assert_eq!(admin.list_namespaces().await.unwrap(), all);
    assert_eq!(admin.list_namespace_tables("n").await.unwrap(), [name("n:t")]);
    for (namespace, reason) in
        [("n", "has the table n:t"), ("hbase", "reserved"), ("a b", "illegal")]
    {
        assert!(refusal(admin.drop_namespace(namespace).await).to_string().contains(reason));
    }
    admin.disable_table(&name("n:t")).await.unwrap();
    admin.drop_table(&name("n:t")).await.unwrap();
    admin.drop_namespace("n").await.unwrap();
    assert_eq!(
        refusal(admin.list_namespace_tables("n").await),
        Refusal::NamespaceNotFound("n".into())
    );
}

#[tokio::test]
async fn truncating_empties_a_disabled_table_and_keeps_its_schema() {
    let basalt = Basalt::start_cluster(3).unwrap();
    let ((admin, table), t) = (filled(&basalt).await, name("t"));
    let schema = admin.describe_table(&t).await.unwrap();
    assert_eq!(refusal(admin.truncate_table(&t).await), Refusal::TableNotDisabled("t".into()));
    assert_eq!(cell_count(&table).await, 4);

    admin.disable_table(&t).await.unwrap();
    admin.truncate_table_keeping_splits(&t).await.unwrap();
    table.put(Put::new("y").column("f", "q", "v")).await.unwrap();
    assert_eq!(cell_count(&table).await, 1);
    assert_eq!(start_keys(&admin).await, ["", "m"]);

    admin.disable_table(&t).await.unwrap();
    admin.truncate_table(&t).await.unwrap();
    assert_eq!(cell_count(&table).await, 0);
    assert_eq!(start_keys(&admin).await, [""]);
    assert_eq!(admin.describe_table(&t).await.unwrap(), schema);
}

#[tokio::test]
async fn a_table_is_altered_while_it_serves_or_is_disabled() {
    let mut basalt = Basalt::start_cluster(3).unwrap();
    let ((admin, table), t) = (filled(&basalt).await, name("t"));
    let is_invalid = |result| matches!(refusal(result), Refusal::InvalidFamilyOperation(_));
    assert!(is_invalid(admin.add_family(&t, FamilySchema::new("g")).await));
    assert!(is_invalid(admin.modify_family(&t, FamilySchema::new("h")).await));
    admin.delete_family(&t, "g").await.unwrap();
    assert!(is_invalid(admin.delete_family(&t, "f").await));
    let put = table.put(Put::new("x").column("g", "q", "v")).await;
    assert!(matches!(refusal(put), Refusal::NoSuchFamily { .. }));

    basalt.stop_node(0);
    admin.disable_table(&t).await.unwrap();
    admin.add_family(&t, FamilySchema::new("g").with("NOTE", "kept")).await.unwrap();
    assert_eq!(refusal(table.get(Get::new("a")).await), Refusal::TableNotEnabled("t".into()));
    admin.enable_table(&t).await.unwrap();
    assert_eq!(cell_count(&table).await, 2, "a family that is added again starts empty");

    let mut schema = admin.describe_table(&t).await.unwrap();
    assert_eq!(schema.families[1], FamilySchema::new("g").with("NOTE", "kept"));
    schema.attributes.set("READONLY", true);
    admin.modify_table(schema.clone()).await.unwrap();
    assert_eq!(admin.describe_table(&t).await.unwrap(), schema);
    assert!(refusal(table.delete(Delete::new("a")).await).to_string().contains("read-only"));
}

#[tokio::test]
async fn alters_and_splits_that_race_all_take_effect() {
    let basalt = Basalt::start_cluster(3).unwrap();
    let ((admin, table), mut changes) = (filled(&basalt).await, tokio::task::JoinSet::new());
    for (family, key) in [("h", "c"), ("i", "p")] {
        let (first, second) = (admin.clone(), admin.clone());
        changes.spawn(async move { first.add_family(&name("t"), FamilySchema::new(family)).await });
        changes.spawn(async move { second.split_table(&name("t"), Some(key.into())).await });
    }
    assert_eq!(changes.join_all().await, vec![Ok(()); 4]);
    assert_eq!(start_keys(&admin).await, ["", "c", "m", "p"]);
    for row in ["a", "c", "m", "p"] {
        table.put(Put::new(row).column("h", "q", "v").column("i", "q", "v")).await.unwrap();
    }
}

async fn loads(admin: &Admin) -> Vec<RegionLoad> {
    let servers = admin.cluster_status().await.unwrap().live_servers;
    servers.iter().flat_map(|server| &server.regions).map(|region| region.load).collect()
}

#[tokio::test]
async fn flushes_and_compactions_reach_every_region_and_show_in_its_figures() {
    let basalt = Basalt::start_cluster(3).unwrap();
    let ((admin, table), t) = (filled(&basalt).await, name("t"));
    let sizes =
        |load: &RegionLoad| (load.file_bytes > 0, load.memstore_bytes > 0, load.write_count);
    assert_eq!(loads(&admin).await.iter().map(sizes).collect::<Vec<_>>(), [(false, true, 1); 2]);
    admin.flush_table(&t).await.unwrap();
    assert_eq!(loads(&admin).await.iter().map(sizes).collect::<Vec<_>>(), [(true, false, 1); 2]);

    table.delete(Delete::new("x")).await.unwrap();
    admin.compact_table(&t).await.unwrap();
    admin.major_compact_table(&t).await.unwrap();
    while admin.compaction_state(&t).await.unwrap() != CompactionState::None {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    assert!(loads(&admin).await.iter().all(|load| load.major_compaction_time.is_some()));
    table.put(Put::new("x").column_at("f", "q", 1, "v")).await.unwrap();
    assert!(table.exists(Get::new("x")).await.unwrap(), "the marker is gone");

    admin.disable_table(&t).await.unwrap();
    for result in [admin.flush_table(&t).await, admin.major_compact_table(&t).await] {
        assert_eq!(refusal(result), Refusal::TableNotEnabled("t".into()));
    }
}

#[tokio::test]
async fn features_that_basalt_lacks_are_refused_by_name() {
    let basalt = Basalt::start().unwrap();
    let admin = basalt.client().await.unwrap().admin();
    for (key, value, feature) in [
        ("REGION_REPLICATION", "2", "region replicas"),
        ("coprocessor$1", "|Observer||", "coprocessors"),
    ] {
        let mut schema = TableSchema::new(name("t"), [FamilySchema::new("f")]);
        schema.attributes.set(key, value);
        let refused = refusal(admin.create_table(schema).await);
        assert!(matches!(&refused, Refusal::Unsupported(it) if it.contains(feature)), "{refused}");
    }
    assert!(
        refusal(admin.disable_table(&name("hbase:meta")).await).to_string().contains("reserved")
    );
}
