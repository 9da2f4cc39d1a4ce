//! Filters, wide rows and file layouts: what is read, besides what is returned.

use std::sync::atomic::Ordering::Relaxed;

use basaltdb_filter::{RowOrder, Sieve};
use basaltdb_model::{
    CellKind, ColumnOffset, FamilySchema, Filter, KeyRange, Row, RowBatch, Scan, Selection,
    TimeRange,
};
use basaltdb_store::{NewCell, Progress, ScanLimits, Store};

use crate::support::*;

fn select(filter: Filter) -> Selection {
    Selection { filter: Some(filter.into()), ..Selection::default() }
}

/// A flushed store with small blocks and no cache, so that its disk counts the blocks visited.
async fn uncached(family: FamilySchema, fill: impl FnOnce(&Store)) -> (TestDisk, Store) {
    let disk = TestDisk::new(1);
    let store = new_store(&disk.engine(options(512, 0)).await, family);
    fill(&store);
    store.flush().await.unwrap();
    (disk, store)
}

/// The cells that a scan returns, and the blocks that it reads.
async fn cost((disk, store): &(TestDisk, Store), request: Scan) -> (usize, usize) {
    disk.controls.read_count.store(0, Relaxed);
    let rows = scan(&store.view(), &request).await.unwrap();
    (rows.iter().map(Row::len).sum(), disk.controls.read_count.load(Relaxed))
}

async fn assert_seeks(table: &(TestDisk, Store), cases: impl IntoIterator<Item = (Filter, usize)>) {
    let all = Selection { versions: u32::MAX, ..Selection::default() };
    let (_, block_count) = cost(table, Scan { selection: all, ..Scan::default() }).await;
    assert!(block_count > 1000);
    for (filter, cell_count) in cases {
        for reversed in [false, true] {
            let selection = Selection { versions: u32::MAX, ..select(filter.clone()) };
            let (cells, blocks) =
                cost(table, Scan { selection, reversed, ..Scan::default() }).await;
            assert_eq!(cells, cell_count, "{filter:?}");
            assert!(blocks < block_count / 8, "{filter:?} read {blocks} of {block_count} blocks");
        }
    }
}

#[tokio::test]
async fn row_filters_seek() {
    let fill = |store: &Store| {
        (0..20_000).for_each(|row| write(store, format!("{row:05}"), &[put(b"q", 1, b"value")]))
    };
    let cases = [
        (Filter::prefix("1234"), 10),
        (Filter::row_ranges(["00100".."00103", "15000".."15002"]), 5),
        (Filter::fuzzy_row("??777", b'?'), 20),
        (Filter::prefix("0500").or(Filter::prefix("1500")).and(Filter::key_only()), 20),
        ("RowFilter(=, 'binary:10000')".parse().unwrap(), 1),
        (Filter::Page(3), 3),
    ];
    assert_seeks(&uncached(FamilySchema::new("f"), fill).await, cases).await;
}

#[tokio::test]
async fn column_filters_seek() {
    let fill = |store: &Store| {
        let column = |column| format!("{column:05}").into_bytes();
        (0..20_000).for_each(|number| write(store, "r", &[put(&column(number), 1, b"value")]))
    };
    let cases = [
        (Filter::column_prefix("1234"), 10),
        (Filter::column_range("10000"..="10004"), 5),
        (Filter::MultipleColumnPrefix(["0010".into(), "1900".into()].into()), 20),
        (Filter::column_prefix("0010").or(Filter::column_prefix("1900")), 20),
        (Filter::ColumnPagination { limit: 3, offset: ColumnOffset::Count(5) }, 3),
        (Filter::ColumnPagination { limit: 3, offset: ColumnOffset::Qualifier("15".into()) }, 3),
        (Filter::FirstKeyOnly, 1),
    ];
    assert_seeks(&uncached(FamilySchema::new("f"), fill).await, cases).await;
}

#[tokio::test]
async fn a_timestamps_filter_seeks_past_older_versions() {
    let fill = |store: &Store| {
        for timestamp in 0..10_000 {
            write(store, "r", &[put(b"a", timestamp, b"value"), put(b"b", timestamp, b"value")]);
        }
    };
    let table = uncached(FamilySchema::new("f").with("VERSIONS", 10_000), fill).await;
    assert_seeks(&table, [(Filter::timestamps([9950, 9990]), 4)]).await;
}

#[tokio::test]
async fn where_all_versions_are_kept_reads_seek_past_newer_ones_but_not_past_markers() {
    let fill = |store: &Store| {
        for (row, timestamp) in
            ["r", "s"].into_iter().flat_map(|row| (0..5000).map(move |it| (row, it)))
        {
            write(
                store,
                row,
                &[put(b"a", timestamp, b"value"), put(b"b", timestamp + 100, b"value")],
            );
        }
    };
    let table = uncached(FamilySchema::new("f").with("VERSIONS", i32::MAX), fill).await;
    assert_seeks(&table, [(Filter::timestamps([7, 2500]), 6)]).await;
    let early = Selection { time_range: TimeRange { start: 0, end: 9 }, ..Selection::default() };
    let (cells, blocks) = cost(&table, Scan { selection: early, ..Scan::default() }).await;
    assert!(cells == 2 && blocks < 50, "{cells} cells from {blocks} blocks");

    let store = &table.1;
    write(store, "r", &[put(b"a", 9000, b"value"), marker(CellKind::DeleteColumn, b"a", 4000)]);
    for _ in 0..2 {
        let selection = select(Filter::timestamps([7]));
        assert_eq!(cost(&table, Scan { selection, ..Scan::default() }).await.0, 1);
        store.flush().await.unwrap();
    }
}

/// Two families of six rows, in a file and a memstore, with versions and markers.
async fn mixed(disk: &TestDisk) -> Store {
    let families = ["f", "g"].map(|name| FamilySchema::new(name).with("VERSIONS", 3));
    let store =
        Store::new(&disk.engine(options(128, 1 << 20)).await, KeyRange::ALL, schema(families));
    for (round, noise) in [1, 2].map(|seed| incompressible(seed, 5 * 70)).iter().enumerate() {
        for dice in noise.chunks(5) {
            let (qualifier, value) = ([b'a' + dice[0] % 5], [b'x' + dice[1] % 3]);
            let cell = match (dice[2] % 8, i64::from(dice[2] / 64)) {
                (0, timestamp) => marker(CellKind::DeleteColumn, &qualifier, timestamp / 2),
                (_, timestamp) => put(&qualifier, timestamp, &value),
            };
            let family = if dice[3] % 2 == 0 { b"f" } else { b"g" };
            write(&store, [b'0' + dice[4] % 6], &[NewCell { family, ..cell }]);
        }
        if round == 0 {
            store.flush().await.unwrap();
        }
    }
    store
}

/// Pauses at every cell, and lets go of the memstore at one of the pauses.
async fn scan_haltingly(store: &Store, request: &Scan, unpin_at: usize) -> Vec<Row> {
    let (mut scanner, mut output) = (store.view().scan(request), RowBatch::default());
    let limits = ScanLimits { rows: 1, bytes: 1, cells_examined: 1 };
    for pause in 0.. {
        match scanner.next_cells(&mut output, limits).await.unwrap() {
            Progress::RegionDone | Progress::ScanDone => break,
            _ if pause == unpin_at => scanner.unpin().await.unwrap(),
            _ => {}
        }
    }
    output.into_rows()
}

#[tokio::test]
async fn seeks_pauses_and_unpinning_change_no_answer() {
    let store = mixed(&TestDisk::new(1)).await;
    let filters = [
        "TimestampsFilter(0, 1, 2, 3)",
        "(PrefixFilter('1') OR PrefixFilter('4')) AND ColumnRangeFilter('b', false, 'e', true)",
        "ColumnPrefixFilter('b') OR ColumnPaginationFilter(2, 3)",
        "ValueFilter(=, 'binary:x') AND KeyOnlyFilter(true) OR TimestampsFilter(1)",
        "SingleColumnValueExcludeFilter('g', 'b', !=, 'binary:y', true, false)",
        "PageFilter(3) AND DependentColumnFilter('f', 'c')",
        "WHILE (RowFilter(!=, 'binary:3') AND ValueFilter(>=, 'binary:x'))",
    ];
    for (filter, reversed) in filters.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let all = Selection { versions: u32::MAX, ..Selection::default() };
        let rows = scan(&store.view(), &Scan { selection: all, reversed, ..Scan::default() }).await;
        let selection = Selection { versions: 2, ..select(filter.parse().unwrap()) };
        let order = RowOrder { is_reversed: reversed, is_bytewise: true };
        let mut sieve = Sieve::new(&selection, order).unwrap().unwrap();
        let mut expected: Vec<_> = rows.unwrap().iter().map(|it| sieve.sift(it).unwrap()).collect();
        expected.retain(|row| !row.is_empty());
        assert!(!expected.is_empty(), "{filter}");

        for row in &expected {
            assert_eq!(store.view().get(row.key(), &selection).await.unwrap(), *row, "{filter}");
        }
        let request = Scan { selection, reversed, ..Scan::default() };
        assert_eq!(scan(&store.view(), &request).await.unwrap(), expected, "{filter}");
        for unpin_at in 0..40 {
            assert_eq!(scan_haltingly(&store, &request, unpin_at).await, expected, "{filter}");
        }
    }
    let raw =
        Scan { raw: true, selection: select(Filter::column_range("b".."e")), ..Scan::default() };
    let expected = scan(&store.view(), &raw).await.unwrap();
    assert!(expected.iter().flat_map(Row::cells).any(|cell| cell.kind != CellKind::Put));
    assert_eq!(scan_haltingly(&store, &raw, usize::MAX).await, expected);
}

#[tokio::test]
async fn a_familys_settings_shape_its_files() {
    let fill = |store: &Store| {
        (0..2000).for_each(|row| write(store, format!("{:04}", 2 * row), &[put(b"q", 1, &[7; 99])]))
    };
    let with = async |key, value| uncached(FamilySchema::new("f").with(key, value), fill).await;
    let (usual, plain) = (with("COMPRESSION", "snappy").await, with("COMPRESSION", "NONE").await);
    assert!(2 * usual.1.stored_bytes() < plain.1.stored_bytes());

    let large = with("BLOCKSIZE", "32768").await;
    assert!(20 * cost(&large, Scan::default()).await.1 < cost(&usual, Scan::default()).await.1);

    let mut read_counts = Vec::new();
    for (disk, store) in [usual, with("BLOOMFILTER", "NONE").await] {
        disk.controls.read_count.store(0, Relaxed);
        for row in (1..400).step_by(2) {
            let missing =
                store.view().get(format!("{row:04}").as_bytes(), &Selection::default()).await;
            assert!(missing.unwrap().is_empty());
        }
        read_counts.push(disk.controls.read_count.load(Relaxed));
    }
    assert!(read_counts[0] + 150 < read_counts[1], "{read_counts:?}");
}
