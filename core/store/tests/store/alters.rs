//! Alters and major compactions: their costs, and what they leave stored.

use basaltdb_model::CellKind::{DeleteColumn, DeleteVersion};
use basaltdb_model::{FamilySchema, KeyRange};
use basaltdb_store::{NewCell, Store, sequence_after_purge};

use crate::scenarios::{advance_time, cells, compact_fully, load, plain_store};
use crate::support::*;

fn alter(store: &Store, families: impl IntoIterator<Item = FamilySchema>) -> Store {
    advance_time(store, store.time());
    store.alter(schema(families), |_| false).unwrap()
}

fn purge(store: &Store) {
    store.apply(&encode(b"", sequence_after_purge(store.sequence()), store.time(), &[])).unwrap();
}

#[tokio::test]
async fn raising_versions_or_ttl_brings_nothing_back() {
    let engine = TestDisk::new(0).engine(options(64, 4096)).await;
    let store = new_store(&engine, FamilySchema::new("f").with("TTL", 1));
    write(&store, "r", &[put(b"expired", 1, b""), put(b"q", 2000, b"pushed out")]);
    store.flush().await.unwrap();
    write(&store, "r", &[put(b"q", 2001, b"kept")]);
    advance_time(&store, 2001);
    let store = alter(&store, [FamilySchema::new("f").with("VERSIONS", 3)]);
    write(&store, "r", &[put(b"q", 5, b"later")]);
    let visible = ["r/f:q/2001/Put=kept", "r/f:q/5/Put=later"];
    assert_eq!((cells(&store, true, 9).await.len(), store.era_count()), (4, 1));
    assert_eq!(cells(&store, false, 9).await, visible);

    let reopened = Store::open(&engine, store.flush().await.unwrap()).unwrap();
    assert_eq!(cells(&reopened, false, 9).await, visible);
    compact_fully(&reopened).await;
    assert_eq!(cells(&reopened, true, 9).await, visible);
    assert_eq!(reopened.era_count(), 0);
}

#[tokio::test]
async fn an_expired_marker_ends_with_its_era_whether_or_not_it_was_dropped() {
    for was_compacted in [false, true] {
        let engine = TestDisk::new(0).engine(options(64, 4096)).await;
        let store = new_store(&engine, FamilySchema::new("f").with("TTL", 1));
        write(&store, "r", &[marker(DeleteColumn, b"q", 100), marker(DeleteColumn, b"s", 1900)]);
        advance_time(&store, 2000);
        if was_compacted {
            compact_fully(&store).await;
        }
        let store = alter(&store, [FamilySchema::new("f")]);
        write(&store, "r", &[put(b"q", 50, b"seen"), put(b"s", 50, b"hidden")]);
        assert_eq!(cells(&store, false, 9).await, ["r/f:q/50/Put=seen"]);
    }
}

#[tokio::test]
async fn a_deleted_version_that_an_alter_ends_displaces_no_other() {
    let engine = TestDisk::new(0).engine(options(64, 4096)).await;
    let family = FamilySchema::new("f").with("VERSIONS", 2).with("KEEP_DELETED_CELLS", "TRUE");
    let store = new_store(&engine, family.clone());
    write(&store, "r", &[put(b"q", 10, b"spared"), put(b"q", 20, b"deleted")]);
    write(&store, "r", &[marker(DeleteVersion, b"q", 20)]);
    advance_time(&store, 5000);
    let family = family.with("KEEP_DELETED_CELLS", "TTL").with("TTL", 1).with("MIN_VERSIONS", 1);
    let store = alter(&store, [family.with("VERSIONS", 1)]);
    assert_eq!(cells(&store, false, 9).await, ["r/f:q/10/Put=spared"]);
}

#[tokio::test]
async fn adding_and_deleting_families_rewrites_nothing() {
    let disk = TestDisk::new(0);
    let engine = disk.engine(options(64, 4096)).await;
    let store = Store::new(&engine, KeyRange::ALL, schema(["f", "g"].map(FamilySchema::new)));
    let cell = put(b"q", 1, b"");
    write(&store, "r", &[cell, NewCell { family: b"g", ..cell }]);
    let kept = store.flush().await.unwrap().files[1].id();
    let successor = alter(&store, ["g", "h"].map(FamilySchema::new));
    drop(store);
    compact_fully(&successor).await;
    engine.sweep().await.unwrap();
    assert_eq!((successor.image().files[0].id(), disk.file_count().await), (kept, 1));
    assert_eq!(cells(&successor, true, 9).await, ["r/g:q/1/Put="]);
}

#[tokio::test]
async fn a_purge_and_a_request_each_leave_one_file() {
    let (.., store) = plain_store(options(64, 4096)).await;
    for is_purge in [true, false] {
        for rows in [0..10, 10..20] {
            load(&store, rows);
            compact_fully(&store).await;
        }
        assert!(store.status().file_count > 1 && !store.is_fully_compacted());
        if is_purge {
            purge(&store)
        } else {
            store.request_merge(Some(b"f"))
        }
        assert_eq!(store.status().is_purging, is_purge);
        compact_fully(&store).await;
        let status = store.status();
        assert_eq!((status.file_count, status.is_purging, status.purge_time), (1, false, Some(0)));
        assert!(store.is_fully_compacted());
    }
}

#[tokio::test]
async fn a_store_asks_for_a_purge_once_markers_dominate_it() {
    let (.., store) = plain_store(options(512, 4096)).await;
    load(&store, 0..100);
    for (rows, is_dominated) in [(0..20_u32, false), (20..40, true)] {
        rows.for_each(|row| write(&store, row.to_be_bytes(), &[marker(DeleteColumn, b"q", 1)]));
        compact_fully(&store).await;
        assert_eq!(store.is_dominated_by_markers(10), is_dominated);
    }
    assert!(!store.is_dominated_by_markers(41));
    purge(&store);
    compact_fully(&store).await;
    assert_eq!((cells(&store, true, 9).await.len(), store.is_dominated_by_markers(1)), (60, false));
}

#[tokio::test]
async fn an_idle_store_asks_for_the_time_once_that_frees_space() {
    let engine = TestDisk::new(0).engine(options(256, 4096)).await;
    let store = new_store(&engine, FamilySchema::new("f").with("TTL", 1));
    load(&store, 0..50);
    compact_fully(&store).await;
    assert_eq!([1001, 1002].map(|time| store.awaits_time(time)), [false, true]);
    advance_time(&store, 1002);
    compact_fully(&store).await;
    assert_eq!((store.stored_bytes(), store.awaits_time(5000)), (0, false));
}
