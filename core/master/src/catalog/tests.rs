//! The catalog's procedures, driven by hand.

use basaltdb_model::{
    Address, Error, FamilySchema, RegionInfo, SchemaChange, TableSchema, TableState,
};
use basaltdb_region::Descriptor;
use basaltdb_replication::GroupId;
use bytes::Bytes;

use super::*;

fn server(port: u16) -> ServerName {
    ServerName { address: Address { host: "host".into(), port }, start_code: 1 }
}

fn cluster(size: u16) -> Catalog {
    let founders: Vec<_> =
        (1..=size).map(|port| Founder { token: port.into(), name: server(port) }).collect();
    Catalog::founded_by(&founders)
}

fn name() -> TableName {
    "t".parse().unwrap()
}

fn begin(catalog: &mut Catalog, nonce: u128, procedure: Procedure) -> ProcedureId {
    catalog.apply(Command::Begin { nonce, procedure, now_ms: 1000 });
    catalog.procedure_with_nonce(nonce).unwrap()
}

fn create(split_count: u8) -> Procedure {
    let split_keys = (1..=split_count).map(|key| Bytes::from(vec![key])).collect();
    Procedure::CreateTable {
        schema: TableSchema::new(name(), [FamilySchema::new("f")]),
        split_keys,
    }
}

fn reports(catalog: &Catalog, table_version: u64) -> Vec<RegionReport> {
    let report = |record: &RegionRecord| {
        let (info, epoch) = (record.info.clone(), record.epoch);
        let descriptor =
            Descriptor { info, epoch, last_daughter: None, table_version, is_enabled: true };
        RegionReport { group: record.group, descriptor, leader: record.leader, term: 6 }
    };
    catalog.table(&name()).unwrap().regions.values().map(report).collect()
}

const DONE: ProcedureState = ProcedureState::Finished(Ok(()));

#[test]
fn a_repeated_create_is_one_procedure_and_ends_with_the_last_region() {
    let mut catalog = cluster(3);
    let id = begin(&mut catalog, 1, create(2));
    assert_eq!(begin(&mut catalog, 1, create(2)), id);
    for report in reports(&catalog, 0) {
        assert_eq!(catalog.procedure(id), Some(&ProcedureState::Running));
        catalog.apply(Command::Reports(vec![report]));
    }
    assert_eq!(catalog.procedure(id), Some(&DONE));
    let again = begin(&mut catalog, 2, create(2));
    assert_eq!(
        catalog.procedure(again),
        Some(&ProcedureState::Finished(Err(Error::TableExists("t".into()))))
    );
}

#[test]
fn disabling_waits_for_a_daughter_that_the_catalog_had_not_heard_of() {
    let mut catalog = cluster(1);
    begin(&mut catalog, 1, create(0));
    catalog.apply(Command::Reports(reports(&catalog, 0)));
    let disable = begin(&mut catalog, 2, Procedure::DisableTable(name()));

    let mut report = reports(&catalog, 1).remove(0);
    let parent = report.descriptor.info.clone();
    let (left, right) = parent.range.split_at(&"m".into()).unwrap();
    let daughter =
        (GroupId { serial: 99, ..report.group }, RegionInfo { range: right, ..parent.clone() });
    let info = RegionInfo { range: left, ..parent };
    report.descriptor =
        Descriptor { info, epoch: 1, last_daughter: Some(daughter), ..report.descriptor };
    catalog.apply(Command::Reports(vec![report.clone(), report]));
    assert_eq!(catalog.table(&name()).unwrap().regions.len(), 2);
    assert_eq!(catalog.table(&name()).unwrap().state(), TableState::Disabling);

    catalog.apply(Command::Reports(reports(&catalog, 1)));
    assert_eq!(catalog.procedure(disable), Some(&DONE));
}

#[test]
fn changes_to_a_table_take_turns_and_each_sees_the_one_before() {
    let mut catalog = cluster(1);
    let alter = |change| Procedure::AlterTable { table: name(), change };
    let procedures = [
        create(1),
        alter(SchemaChange::AddFamily(FamilySchema::new("g"))),
        alter(SchemaChange::AddFamily(FamilySchema::new("g"))),
        alter(SchemaChange::DeleteFamily("f".into())),
        Procedure::DisableTable(name()),
        Procedure::DeleteTable(name()),
        Procedure::EnableTable(name()),
    ];
    let ids: Vec<_> =
        (1..).zip(procedures).map(|(nonce, it)| begin(&mut catalog, nonce, it)).collect();
    for (version, families, regions_to_alter) in
        [(0, "f", 2), (1, "fg", 2), (2, "g", 2), (3, "g", 0)]
    {
        let table = catalog.table(&name()).unwrap();
        let names: Vec<u8> = table.schema.families.iter().map(|family| family.name[0]).collect();
        assert_eq!((table.version, &names[..]), (version, families.as_bytes()));
        assert_eq!(catalog.regions_to_alter(table), regions_to_alter);
        catalog.apply(Command::Reports(reports(&catalog, version)));
    }
    let states: Vec<_> = ids.iter().map(|id| catalog.procedure(*id).unwrap().clone()).collect();
    assert!(matches!(states[2], ProcedureState::Finished(Err(Error::InvalidFamilyOperation(_)))));
    assert_eq!(states[6], ProcedureState::Finished(Err(Error::TableNotFound("t".into()))));
    assert_eq!(states.iter().filter(|state| **state == DONE).count(), 5);
}

#[test]
fn a_truncated_table_has_new_regions_and_ignores_the_old_ones() {
    let mut catalog = cluster(1);
    begin(&mut catalog, 1, create(2));
    begin(&mut catalog, 2, Procedure::DisableTable(name()));
    let id = begin(&mut catalog, 3, Procedure::TruncateTable { table: name(), keeps_splits: true });
    let (created, disabled) = (reports(&catalog, 0), reports(&catalog, 1));
    for old in [&created, &disabled, &created] {
        catalog.apply(Command::Reports(old.clone()));
    }
    assert_eq!(catalog.procedure(id), Some(&ProcedureState::Running));
    let fresh = reports(&catalog, 0);
    assert_eq!(fresh.len(), 3);
    for (old, new) in created.iter().zip(&fresh) {
        let (old, new) = (&old.descriptor.info, &new.descriptor.info);
        assert!(old.range == new.range && old.id < new.id);
    }
    catalog.apply(Command::Reports(fresh));
    assert_eq!(catalog.procedure(id), Some(&DONE));
}

#[test]
fn a_node_is_drained_only_if_three_others_stay() {
    let leave = |size| {
        let (mut catalog, node) = (cluster(size), server(1).address);
        catalog.apply(Command::Order {
            nonce: 1,
            order: Order::SetDuty { node, duty: Duty::Leaving },
        });
        catalog.apply(Command::Release(NodeId(1)));
        (catalog.procedure(1) == Some(&DONE), catalog.is_gone(NodeId(1)))
    };
    assert_eq!([leave(3), leave(4)], [(false, false), (true, true)]);
}
