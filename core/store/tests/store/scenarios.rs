//! Single behaviours that the model does not speak of: raw scans, costs, sizes and housekeeping.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use basaltdb_model::CellKind::{DeleteColumn, DeleteFamily, DeleteVersion};
use basaltdb_model::{FamilySchema, KeyRange, Row, RowBatch, Scan, Selection, TimeRange};
use basaltdb_runtime::disk::Disk;
use basaltdb_runtime::task::offload;
use basaltdb_store::{
    Engine, NewCell, ScanLimits, Store, StoreError, StoreOptions, sequence_after_purge,
};
use futures::FutureExt;

use crate::support::*;

pub async fn plain_store(options: StoreOptions) -> (TestDisk, Engine, Store) {
    let disk = TestDisk::new(0);
    let engine = disk.engine(options).await;
    let store = new_store(&engine, FamilySchema::new("f"));
    (disk, engine, store)
}

/// Rows of 100 bytes, in scattered order, keyed by their number.
pub fn load(store: &Store, rows: Range<u32>) {
    for row in rows.clone().map(|index| rows.start + index * 7919 % rows.len() as u32) {
        write(store, row.to_be_bytes(), &[put(b"q", 1, &incompressible(row.into(), 100))]);
    }
}

pub async fn cells(store: &Store, raw: bool, versions: u32) -> Vec<String> {
    let selection = Selection { versions, ..Selection::default() };
    let rows = scan(&store.view(), &Scan { raw, selection, ..Scan::default() }).await.unwrap();
    rows.iter().flat_map(|row| row.cells().map(|cell| format!("{cell:?}"))).collect()
}

pub async fn compact_fully(store: &Store) {
    store.flush().await.unwrap();
    while store.compaction_urgency() > 0 {
        assert!(store.compact().await.unwrap());
    }
}

pub fn advance_time(store: &Store, time: i64) {
    store.apply(&encode(b"", store.sequence() + 1, time, &[])).unwrap();
}

#[tokio::test]
async fn a_raw_scan_shows_markers_and_hidden_cells_in_hbase_order() {
    let (.., store) = plain_store(options(64, 4096)).await;
    write(
        &store,
        "r",
        &[put(b"", 9, b"a"), put(b"", 1, b"b"), put(b"q", 2, b"c"), put(b"q", 3, b"d")],
    );
    write(&store, "r", &[marker(DeleteFamily, b"", 5), marker(DeleteVersion, b"q", 3)]);
    write(&store, "s", &[marker(DeleteFamily, b"", 5)]);
    let all = [
        "r/f:/9/Put=a",
        "r/f:/5/DeleteFamily=",
        "r/f:/1/Put=b",
        "r/f:q/3/DeleteVersion=",
        "r/f:q/3/Put=d",
        "r/f:q/2/Put=c",
        "s/f:/5/DeleteFamily=",
    ];
    assert_eq!(cells(&store, true, 9).await, all);
    assert_eq!(cells(&store, true, 1).await, [0, 1, 3, 4, 6].map(|index| all[index]));
    assert_eq!(cells(&store, false, 9).await, all[..1]);
}

#[tokio::test]
async fn a_purge_ends_a_markers_reach_and_lets_compaction_drop_it() {
    let (disk, engine, store) = plain_store(options(64, 4096)).await;
    write(&store, "r", &[put(b"q", 1, b"old")]);
    store.flush().await.unwrap();
    write(&store, "r", &[marker(DeleteColumn, b"q", 5)]);
    write(&store, "r", &[put(b"q", 3, b"hidden")]);
    compact_fully(&store).await;
    assert_eq!(cells(&store, true, 9).await.len(), 3);
    store.apply(&encode(b"", sequence_after_purge(store.sequence()), 0, &[])).unwrap();
    write(&store, "r", &[put(b"q", 2, b"seen")]);
    compact_fully(&store).await;
    assert_eq!(cells(&store, true, 9).await, ["r/f:q/2/Put=seen"]);
    engine.sweep().await.unwrap();
    assert_eq!(disk.file_count().await, 1);
}

#[tokio::test]
async fn a_flush_above_older_files_drops_overwritten_versions() {
    let (.., store) = plain_store(options(64, 4096)).await;
    for timestamp in 1..=20 {
        write(&store, "r", &[put(b"q", timestamp / 2, b"")]);
        if timestamp % 10 == 0 {
            store.flush().await.unwrap();
        }
    }
    assert_eq!(cells(&store, true, 99).await, ["r/f:q/10/Put=", "r/f:q/5/Put="]);
}

#[tokio::test]
async fn expired_files_go_once_the_logged_time_says_so() {
    let engine = TestDisk::new(0).engine(options(256, 4096)).await;
    let store = new_store(&engine, FamilySchema::new("f").with("TTL", 1));
    load(&store, 0..50);
    advance_time(&store, 1001);
    compact_fully(&store).await;
    assert_eq!(cells(&store, false, 1).await.len(), 50);
    advance_time(&store, 1002);
    assert_eq!((cells(&store, false, 1).await.len(), store.status().file_count), (0, 1));
    compact_fully(&store).await;
    assert_eq!((store.stored_bytes(), store.status().file_count), (0, 0));
}

#[tokio::test]
async fn only_ttls_outside_internal_families_count_as_expiry() {
    let engine = TestDisk::new(0).engine(options(64, 0)).await;
    let families = [FamilySchema::new("f"), FamilySchema::new("\0nonces").with("TTL", 60)];
    let store = Store::new(&engine, KeyRange::ALL, schema(families));
    let mortal = NewCell { ttl_ms: Some(5), ..put(b"q", 1, b"") };
    write(&store, "r", &[NewCell { family: b"\0nonces", ..mortal }]);
    assert!(!store.view().may_expire());
    write(&store, "r", &[mortal]);
    assert!(Store::open(&engine, store.flush().await.unwrap()).unwrap().view().may_expire());
}

#[tokio::test]
async fn writes_out_of_order_range_or_schema_are_refused_whole() {
    let (.., store) = plain_store(options(64, 0)).await;
    let store = store.split(&"m".into()).0;
    let (cell, stranger) = (put(b"q", 1, b""), NewCell { family: b"x", ..put(b"q", 1, b"") });
    for (row, sequence, time, second) in
        [(b"a", 1, 5, cell), (b"a", 2, 4, cell), (b"z", 2, 5, cell), (b"a", 2, 5, stranger)]
    {
        let writes = [encode(b"a", 1, 5, &[cell]), encode(row, sequence, time, &[second])].concat();
        assert!(matches!(store.apply(&writes), Err(StoreError::Refused(_))));
    }
    assert_eq!((store.sequence(), store.memstore_bytes()), (0, 0));
}

#[tokio::test]
async fn reads_skip_old_versions_and_unwanted_columns() {
    let disk = TestDisk::new(0);
    let store = new_store(
        &disk.engine(options(512, 0)).await,
        FamilySchema::new("f").with("VERSIONS", i32::MAX),
    );
    for number in 0..5000_u32 {
        write(
            &store,
            "hot",
            &[put(b"a", number.into(), b""), put(b"b", (5000 - number).into(), b"")],
        );
        write(&store, "wide", &[put(&number.to_be_bytes(), 1, b"")]);
    }
    for _memstore_then_file in 0..2 {
        let (mut batch, limits) =
            (RowBatch::default(), ScanLimits { cells_examined: 3, ..NO_LIMITS });
        assert!(store.view().scan(&Scan::default()).next(&mut batch, limits).await.unwrap());
        assert_eq!(batch.into_rows().iter().map(|row| row.len()).collect::<Vec<_>>(), [2, 5000]);
        store.flush().await.unwrap();
    }
    disk.controls.read_count.store(0, Relaxed);
    let qualifiers = [10_u32, 4000].map(|number| number.to_be_bytes().to_vec().into()).into();
    let selection =
        Selection { columns: [("f".into(), qualifiers)].into(), ..Selection::default() };
    assert_eq!(store.view().get(b"wide", &selection).await.unwrap().len(), 2);
    assert_eq!(store.view().get(b"hot", &Selection::default()).await.unwrap().len(), 2);
    assert!(disk.controls.read_count.load(Relaxed) < 25, "of a thousand blocks");
}

#[tokio::test]
async fn filters_spare_the_reads_of_absent_rows_and_columns() {
    let disk = TestDisk::new(0);
    let family = FamilySchema::new("f").with("BLOOMFILTER", "ROWCOL");
    let store = new_store(&disk.engine(options(8192, 0)).await, family);
    load(&store, 0..1000);
    store.flush().await.unwrap();
    disk.controls.read_count.store(0, Relaxed);
    for row in (0..1000_u32).map(u32::to_be_bytes) {
        let absent_row = [&row[..], b"x"].concat();
        assert!(store.view().get(&absent_row, &Selection::default()).await.unwrap().is_empty());
        assert_eq!(store.view().latest(&row, b"f", b"p", TimeRange::ALL).await.unwrap(), None);
    }
    assert!(disk.controls.read_count.load(Relaxed) < 50);
}

#[tokio::test]
async fn the_cache_stays_within_its_size_and_reads_never_wait_for_it() {
    let (disk, engine, store) = plain_store(options(512, 20_000)).await;
    load(&store, 0..2000);
    store.flush().await.unwrap();
    assert_eq!(scan(&store.view(), &Scan::default()).now_or_never().unwrap().unwrap().len(), 2000);
    assert!((10_000..=20_000).contains(&engine.block_cache_bytes()));
    let (view, selection) = (store.view(), Selection::default());
    let get = || view.get(&[0, 0, 0, 7], &selection).now_or_never().unwrap().unwrap();
    // A full cache admits a block for good when it is asked for again.
    let [row, ..] = [get(), get(), get()];
    disk.controls.read_count.store(0, Relaxed);
    assert_eq!((get(), disk.controls.read_count.load(Relaxed)), (row, 0));
}

#[tokio::test]
async fn memory_is_counted_once_and_a_scanner_can_let_go_of_it() {
    let (_, engine, store) = plain_store(options(512, 0)).await;
    load(&store, 0..2000);
    let bytes = engine.memstore_bytes();
    assert!(bytes == store.memstore_bytes() && (300_000..700_000).contains(&bytes), "{bytes}");
    let mut scanner = store.view().scan(&Scan::default());
    let (left, right) = store.split(&1000_u32.to_be_bytes().to_vec().into());
    drop(store);
    assert!((bytes * 4 / 10..bytes * 6 / 10).contains(&left.memstore_bytes()));
    left.flush().await.unwrap();
    assert_eq!(
        (engine.memstore_bytes(), engine.pinned_bytes(), scanner.pinned_bytes()),
        (bytes, 0, 0)
    );
    right.flush().await.unwrap();
    assert_eq!(
        (engine.memstore_bytes(), engine.pinned_bytes(), scanner.pinned_bytes()),
        (0, bytes, bytes)
    );
    scanner.unpin().await.unwrap();
    assert_eq!((engine.pinned_bytes(), scanner.pinned_bytes()), (0, 0));
    let mut batch = RowBatch::default();
    assert!(scanner.next(&mut batch, NO_LIMITS).await.unwrap());
    assert_eq!(batch.row_count(), 2000);
}

#[tokio::test]
async fn splits_halve_a_store_down_to_single_rows() {
    for flushed_rows in [0, 1500, 2048] {
        let (.., mut store) = plain_store(options(512, 4096)).await;
        load(&store, 0..flushed_rows);
        store.flush().await.unwrap();
        load(&store, flushed_rows..2048);
        let mut row_count = 2048;
        while let Some(key) = store.split_key().await.unwrap() {
            let (left, right) = store.split(&key);
            let counts = [cells(&left, false, 1).await.len(), cells(&right, false, 1).await.len()];
            assert!(counts.iter().all(|count| count * 4 >= row_count), "{counts:?}");
            if flushed_rows == 2048 && row_count > 200 {
                assert!((4..6).contains(&(left.stored_bytes() * 10 / store.stored_bytes())));
            }
            (store, row_count) =
                if row_count % 2 == 0 { (right, counts[1]) } else { (left, counts[0]) };
        }
        assert_eq!(row_count, 1);
    }
}

#[tokio::test]
async fn a_daughter_rewrites_its_half_only_after_a_delay() {
    let (_, engine, parent) = plain_store(options(512, 4096)).await;
    load(&parent, 0..500);
    let shared = parent.flush().await.unwrap().files.remove(0);
    let (left, _) = parent.split(&parent.split_key().await.unwrap().unwrap());
    let before = cells(&left, false, 1).await;
    compact_fully(&left).await;
    assert_eq!(left.image().files[0].id(), shared.id());
    advance_time(&left, engine.options().trim_delay_ms);
    compact_fully(&left).await;
    assert!(left.image().files[0].length() < shared.length() * 6 / 10);
    assert_eq!(cells(&left, false, 1).await, before);
}

#[tokio::test]
async fn a_backlog_clears_and_a_split_calls_off_compaction() {
    let (.., store) = plain_store(options(64, 4096)).await;
    while !store.is_backlogged() {
        load(&store, 0..3);
        store.flush().await.unwrap();
    }
    let mut compaction = Box::pin(store.compact());
    assert!(compaction.as_mut().now_or_never().is_none());
    let (left, _) = store.split(&"z".into());
    assert!(!compaction.await.unwrap());
    compact_fully(&left).await;
    assert!(!left.is_backlogged() && left.status().file_count == 1);
}

#[tokio::test]
async fn the_longest_keys_and_large_values_round_trip() {
    let (.., store) = plain_store(options(64, 4096)).await;
    let (qualifier, value) = (incompressible(1, 70_000), incompressible(2, 300_000));
    let rows = [1, 2, 3, 4, 5].map(|byte| vec![byte; 32_767]);
    rows.iter().for_each(|row| write(&store, row, &[put(&qualifier, i64::MAX - 1, &value)]));
    store.flush().await.unwrap();
    let read = scan(&store.view(), &Scan { reversed: true, ..Scan::default() }).await.unwrap();
    assert!(read.iter().map(|row| row.key()).eq(rows.iter().rev()));
    assert!(read.iter().all(|row| row.value("f", &qualifier) == Some(&value)));
}

#[tokio::test]
async fn a_scan_that_broke_off_never_resumes_past_lost_rows() {
    let (disk, _, store) = plain_store(options(64, 0)).await;
    load(&store, 0..20);
    let file = store.flush().await.unwrap().files.remove(0);
    let (offset, raw) = (file.length() / 2, disk.open(&file.id().to_string()).await.unwrap());
    let intact = raw.read_at(offset, 8).await.unwrap();
    raw.write_at(offset, "damaged!".into()).await.unwrap();
    let (mut scanner, mut batch) = (store.view().scan(&Scan::default()), RowBatch::default());
    assert!(matches!(scanner.next(&mut batch, NO_LIMITS).await, Err(StoreError::Corrupt { .. })));
    raw.write_at(offset, intact).await.unwrap();
    assert!(matches!(scanner.next(&mut batch, NO_LIMITS).await, Err(StoreError::Refused(_))));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn readers_on_other_threads_see_each_apply_whole() {
    const LAST: i64 = 3000;
    let engine = TestDisk::new(0).engine(options(256, 4096)).await;
    let store = Store::new(&engine, KeyRange::ALL, schema(["f", "g"].map(FamilySchema::new)));
    let (writer, housekeeper) = (store.clone(), store.clone());
    let writing = offload(async move {
        for time in 1..=LAST {
            let cells = [put(b"q", time, b""), NewCell { family: b"g", ..put(b"q", time, b"") }];
            let sequence = 2 * time as u64;
            let writes =
                [encode(b"a", sequence, time, &cells), encode(b"b", sequence + 1, time, &cells)];
            writer.apply(&writes.concat()).unwrap();
        }
    });
    let housekeeping = offload(async move {
        while housekeeper.time() < LAST {
            compact_fully(&housekeeper).await;
        }
    });
    let reading = offload(async move {
        let mut time = 0;
        while time < LAST {
            let view = store.view();
            time = view.time();
            let rows = scan(&view, &Scan::default()).await.unwrap();
            let times: Vec<_> =
                rows.iter().flat_map(Row::cells).map(|cell| cell.timestamp).collect();
            assert_eq!(times, vec![time; if time == 0 { 0 } else { 4 }]);
        }
    });
    tokio::join!(writing, housekeeping, reading);
}

#[test]
fn every_future_can_move_between_threads() {
    fn is_send<T: Send>(_: T) -> bool {
        true
    }
    let engine = Engine::open(std::sync::Arc::new(TestDisk::new(0).memory), options(64, 0));
    assert!(is_send(async {
        let engine = engine.await?;
        let store = new_store(&engine, FamilySchema::new("f"));
        let view = store.view();
        view.get(b"r", &Selection::default()).await?;
        view.latest(b"r", b"f", b"q", TimeRange::ALL).await?;
        view.scan(&Scan::default()).next(&mut RowBatch::default(), NO_LIMITS).await?;
        view.scan(&Scan::default()).unpin().await?;
        engine.open_file(engine.receive_file().await?.finish().await?.id()).await?;
        store.split_key().await
    }));
}
