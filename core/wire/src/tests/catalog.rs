//! The master's calls, the registry's, and `hbase:meta`.

use std::ops::Bound;

use basaltdb_model::{
    ClusterStatus, CompactionState, Error, FamilySchema, Namespace, Nonce, Procedure, RegionCounts,
    RegionLoad, RegionLocation, RegionStatus, SchemaChange, ServerStatus, TableSchema, TableState,
};

use super::*;

fn answer(call: Call, reply: Reply) -> Payload {
    exchange(&call, Codec::KeyValue, Ok(reply)).unwrap()
}

fn schema() -> TableSchema {
    let mut schema = TableSchema::new(region().table, [FamilySchema::new("f").with("VERSIONS", 3)]);
    schema.attributes.configuration.insert("key".into(), "value".into());
    schema
}

#[test]
fn procedures_start_and_report() {
    let alter = |change| Procedure::AlterTable { table: region().table, change };
    let (family, namespace) = (schema().families.remove(0), Namespace::new("n").with("key", 1));
    for procedure in [
        Procedure::CreateTable { schema: schema(), split_keys: vec!["m".into()] },
        Procedure::DeleteTable(region().table),
        Procedure::DisableTable(region().table),
        Procedure::EnableTable(region().table),
        Procedure::SplitRegion { region: region(), key: Some("m".into()) },
        Procedure::TruncateTable { table: region().table, keeps_splits: true },
        Procedure::FlushTable { table: region().table, families: vec!["f".into()] },
        alter(SchemaChange::Replace(schema())),
        alter(SchemaChange::AddFamily(family.clone())),
        alter(SchemaChange::ModifyFamily(family)),
        alter(SchemaChange::DeleteFamily("f".into())),
        Procedure::CreateNamespace(namespace.clone()),
        Procedure::ModifyNamespace(namespace),
        Procedure::DeleteNamespace("n".into()),
    ] {
        let nonce = Some(Nonce::Random { group: 1, nonce: 2 });
        let call = Call::Master(MasterCall::Start { procedure, nonce });
        assert_eq!(answer(call, Reply::ProcedureStarted(0)).into_procedure_id(), Ok(0));
    }
    for state in [
        ProcedureState::NotFound,
        ProcedureState::Running,
        ProcedureState::Finished(Ok(())),
        ProcedureState::Finished(Err(Error::TableExists("t".into()))),
    ] {
        let call = Call::Master(MasterCall::ProcedureResult(3));
        assert_eq!(answer(call, Reply::Procedure(state.clone())).into_procedure_state(), Ok(state));
    }
}

#[test]
fn tables_and_servers_are_listed() {
    let (names, schemas) = (vec![region().table], vec![schema()]);
    let query = TableQuery { pattern: Some(".*".into()), ..Default::default() };
    let call = Call::Master(MasterCall::TableNames(query.clone()));
    assert_eq!(answer(call, Reply::TableNames(names.clone())).into_table_names().unwrap(), names);
    let call = Call::Master(MasterCall::TableSchemas(TableQuery { names, ..query }));
    assert_eq!(
        answer(call, Reply::TableSchemas(schemas.clone())).into_table_schemas(),
        Ok(schemas)
    );

    let load =
        RegionLoad { file_bytes: 5, compaction: CompactionState::Major, ..Default::default() };
    let status = ClusterStatus {
        cluster_id: "id".into(),
        master: Some(server()),
        backup_masters: vec![server()],
        is_balancer_on: true,
        live_servers: vec![ServerStatus {
            name: server(),
            regions: [region(), meta::region()].map(|region| RegionStatus { region, load }).into(),
        }],
        dead_servers: vec![server(); 2],
        region_counts: [(region().table, RegionCounts { open: 1, closed: 2, changing: 3 })].into(),
    };
    let reply = answer(
        Call::Master(MasterCall::ClusterStatus { wants_loads: true }),
        Reply::ClusterStatus(status.clone()),
    );
    assert_eq!(reply.into_cluster_status(), Ok(status));

    let reply = answer(Call::Registry(RegistryCall::MetaServer), Reply::MetaServer(server()));
    assert_eq!(reply.into_meta_server(), Ok(Some(server())));
    let reply = answer(Call::Registry(RegistryCall::ActiveMaster), Reply::ActiveMaster(server()));
    assert_eq!(reply.into_servers(), Ok(vec![server()]));
}

#[test]
fn every_other_call_to_the_master_or_about_a_region_arrives_as_it_was_sent() {
    let (table, name) = (|| region().table, || RegionName::of(&region()));
    let by_state = TableQuery { is_enabled: Some(false), ..Default::default() };
    let master = [
        MasterCall::StartFlush { table: table(), families: vec!["f".into(), "g".into()] },
        MasterCall::IsFlushDone(table()),
        MasterCall::AlterStatus(table()),
        MasterCall::TableNames(by_state.clone()),
        MasterCall::TableSchemas(by_state),
        MasterCall::TableState(table()),
        MasterCall::Namespace("n".into()),
        MasterCall::Namespaces,
        MasterCall::NamespaceNames,
        MasterCall::ClusterStatus { wants_loads: false },
        MasterCall::TableCompactionTime(table()),
        MasterCall::RegionCompactionTime(name()),
        MasterCall::IsOn(Switch::Splits),
        MasterCall::IsOn(Switch::Merges),
        MasterCall::SetSwitches { switches: vec![Switch::Balancer], is_on: false },
        MasterCall::SetSwitches { switches: vec![Switch::Normalizer], is_on: true },
        MasterCall::SetSwitches { switches: vec![Switch::Merges, Switch::Splits], is_on: true },
        MasterCall::SecurityCapabilities,
    ];
    let server =
        || basaltdb_model::ServerName { address: "host:1".parse().unwrap(), start_code: 7 };
    let placement = [
        crate::PlacementCall::Move { region: name(), to: None },
        crate::PlacementCall::Move { region: name(), to: Some(server()) },
        crate::PlacementCall::Balance,
        crate::PlacementCall::Drain(vec![server()]),
        crate::PlacementCall::Drained,
        crate::PlacementCall::Restore { server: server(), regions: vec![name()] },
    ];
    let master = master.into_iter().chain(placement.map(MasterCall::Placement));
    let admin = [
        AdminCall::Flush { region: name(), family: Some("f".into()) },
        AdminCall::Compact { region: name(), is_major: true, family: None },
        AdminCall::Region(name()),
        AdminCall::Regions,
        AdminCall::RegionLoads(Some(table())),
        AdminCall::Server,
    ];
    for call in master.map(Call::Master).chain(admin.map(Call::Admin)) {
        answer(call, Reply::Done);
    }
}

#[test]
fn an_old_client_waits_for_the_procedures_that_it_does_not_poll_for() {
    let session = Session { is_legacy: true, ..Session::new(Service::Master, Codec::KeyValue) };
    let truncate = Procedure::TruncateTable { table: region().table, keeps_splits: false };
    for (procedure, waits) in [(truncate, true), (Procedure::DisableTable(region().table), false)] {
        let sent = request(&Call::Master(MasterCall::Start { procedure, nonce: None }));
        let received = session.decode_call(sent).unwrap().1.unwrap();
        assert_eq!(matches!(received, Call::Master(MasterCall::Run { .. })), waits);
    }
}

#[test]
fn a_region_is_never_reported_as_zero_megabytes() {
    for (file_bytes, megabytes) in [(0, 1), (1 << 20, 1), ((1 << 20) + 1, 2), (u64::MAX, u32::MAX)]
    {
        let load = RegionLoad { file_bytes, ..RegionLoad::default() };
        let sent = message::RegionLoad::from(&RegionStatus { region: region(), load });
        assert_eq!(sent.file_megabytes, megabytes);
    }
}

#[test]
fn both_names_of_a_region_lead_to_its_encoded_name() {
    let (full, encoded) = (RegionName::of(&region()), RegionName(region().encoded_name().into()));
    assert_eq!((full.encoded(), encoded.encoded()), (&encoded.0[..], &encoded.0[..]));
    assert_eq!((full.table(), encoded.table()), (Some(region().table), None));
    assert!(RegionName::of(&meta::region()).is_meta() && !full.is_meta());
    assert!(RegionName(meta::ENCODED_REGION_NAME.into()).is_meta());
    assert!(RegionName::of(&meta::namespace_region()).is_system() && !full.is_system());
}

#[test]
fn meta_rows_are_sorted_and_parse() {
    let location = RegionLocation { region: region(), server: server(), term: 6 };
    let row = meta::region_row(&location, 1);
    assert_eq!(row.key(), region().name());
    assert!(row.cells().is_sorted_by_key(|cell| cell.qualifier));
    assert_eq!(meta::parse_region_row(&row).unwrap().unwrap().into_location(), Some(location));

    let row = meta::table_row(&region().table, TableState::Enabled, 1);
    assert_eq!((row.key(), row.value("table", "state")), (&b"ns:t"[..], Some(&[8, 0][..])));
    assert_eq!(meta::parse_table_row(&row), Ok(Some(TableState::Enabled)));
    assert_eq!(meta::parse_region_row(&row), Ok(None));
}

#[test]
fn meta_orders_keys_by_their_parts_and_lookups_find_the_right_region() {
    let keys = ["s,z,1.x.", "t", "t,,1.x.", "t,a,1.x.", "t,a!,1.x.", "t,a,b,1.x.", "t-u,,1.x."];
    assert!(keys.is_sorted_by(|a, b| meta::sort_key(a.as_bytes()) < meta::sort_key(b.as_bytes())));
    let table = "t".parse().unwrap();
    let covered =
        |scan| keys.into_iter().filter(move |key| meta::scan_covers(&scan, key.as_bytes()));
    assert!(covered(meta::regions_scan(Some(&table))).eq(keys[2..6].iter().copied()));
    for (end, expected) in [
        (Bound::Included(&b""[..]), "t,,1.x."),
        (Bound::Included(b"a"), "t,a,1.x."),
        (Bound::Excluded(b"a"), "t,,1.x."),
        (Bound::Included(b"a,"), "t,a!,1.x."),
        (Bound::Unbounded, "t,a,b,1.x."),
    ] {
        assert_eq!(covered(meta::lookup_scan(&table, end)).next_back(), Some(expected));
    }
}
