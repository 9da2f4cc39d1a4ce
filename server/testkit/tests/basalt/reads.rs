//! Filters, conditions, and rows in pieces.

use basaltdb_testkit::Basalt;
use basaltdb_testkit::client::{
    Check, Comparator, Comparison, Error, FamilySchema, Filter, Get, Increment, Operation,
    Predicate, Put, Row, RowMutations, Scan, Table, TableSchema,
};

fn parse(filter: &str) -> Filter {
    filter.parse().unwrap()
}

/// The rows `a` to `f` in two regions. Row n has the columns `f:1` to `f:n`, and `g:n` at time 5.
async fn triangle(basalt: &Basalt) -> Table {
    let client = basalt.client().await.unwrap();
    let schema = TableSchema::new("t".parse().unwrap(), ["f", "g"].map(FamilySchema::new));
    client.admin().create_split_table(schema, ["d"]).await.unwrap();
    let table = client.table("t".parse().unwrap());
    for (width, row) in (1..).zip(["a", "b", "c", "d", "e", "f"]) {
        let put = Put::new(row).column_at("g", "n", 5, width.to_string());
        let put = (1..=width).fold(put, |put, column: u8| put.column("f", column.to_string(), row));
        table.put(put).await.unwrap();
    }
    table
}

/// Each piece's key and its number of cells.
async fn pieces(table: &Table, scan: Scan) -> String {
    let show = |piece: &Row| format!("{}{}", str::from_utf8(piece.key()).unwrap(), piece.len());
    table.scan(scan).collect().await.unwrap().iter().map(show).collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn scans_give_these_pieces_however_many_they_fetch_at_a_time() {
    let basalt = Basalt::start().unwrap();
    let table = triangle(&basalt).await;
    let filtered = |filter| Scan::new().filter(parse(filter));
    for (scan, expected) in [
        (filtered("PageFilter(1)"), "a2 d5"),
        (filtered("PageFilter(2)").reversed().limit(3), "f7 e6 c4"),
        (filtered("PrefixFilter('b') OR PrefixFilter('e')").reversed(), "e6 b3"),
        (filtered("SingleColumnValueFilter('g', 'n', >, 'binary:2')").limit(2), "c4 d5"),
        (filtered("WHILE RowFilter(!=, 'binary:a')"), ""),
        (filtered("ValueFilter(=, 'regexstring:^[a-c&&[^b]]$')"), "a1 c3"),
        (Scan::new().batch(2).start_at("b").limit(3), "b2 b1 c2 c2 d2 d2 d1"),
        (filtered("ColumnRangeFilter('3', true, '6', true)").batch(3).reversed(), "f3 f1 e3 d2 c1"),
        (Scan::new().family_offset(3).family_limit(2), "d1 e2 f2"),
        (Scan::new().family_time_range("f", 0..9).stop_at("b"), "a1 b1"),
    ] {
        assert_eq!(pieces(&table, scan.clone()).await, expected, "{scan:?}");
        assert_eq!(pieces(&table, scan.rows_per_call(1)).await, expected);
    }
}

#[tokio::test]
async fn gets_and_the_catalog_are_filtered_too() {
    let basalt = Basalt::start().unwrap();
    let table = triangle(&basalt).await;
    let get = |row| Get::new(row).filter(Filter::column_prefix("3"));
    assert_eq!(table.get(get("d")).await.unwrap().len(), 1);
    assert!(table.exists(get("c")).await.unwrap() && !table.exists(get("b")).await.unwrap());

    let meta = basalt.client().await.unwrap().table("hbase:meta".parse().unwrap());
    for (scan, first) in [(Scan::new(), "t,,"), (Scan::new().reversed(), "t,d,")] {
        let scan = scan.filter(parse("PrefixFilter('t,') AND FirstKeyOnlyFilter()"));
        let rows = meta.scan(scan).collect().await.unwrap();
        assert_eq!(rows.iter().map(Row::len).collect::<Vec<_>>(), [1, 1]);
        assert!(rows[0].key().starts_with(first.as_bytes()));
    }
}

#[tokio::test]
async fn a_filter_that_cannot_run_is_refused_for_good() {
    let basalt = Basalt::start().unwrap();
    let table = triangle(&basalt).await;
    let value = |comparator| Scan::new().filter(Filter::Value(Predicate::equal(comparator)));
    for (scan, message) in [
        (value(Comparator::regex("(")), "not closed"),
        (value(Comparator::regex(r"\X")), r"does not support \X"),
        (value(Comparator::Long(1)), "cannot read a value of 1 bytes"),
        (Scan::new().filter(Filter::Page(1)).batch(1), "Cannot set batch"),
    ] {
        let error = table.scan(scan).collect().await.unwrap_err();
        assert!(
            matches!(error, Error::Refused(_)) && error.to_string().contains(message),
            "{error}"
        );
    }
}

#[tokio::test]
async fn conditions_see_the_writes_that_are_still_in_flight() {
    let basalt = Basalt::start_cluster(3).unwrap();
    let table = basalt.create_table("t", ["f"]).await.unwrap();
    let by_filter =
        Check::passes(Filter::rows_where("f", "n", Predicate::less(Comparator::Long(7))));
    let by_comparator = Check::compare(Comparator::Long(7), Comparison::Greater, "f", "n");
    for (row, check) in [("a", by_filter), ("b", by_comparator)] {
        let add = |amount| Increment::new(row).column("f", "n", amount);
        table.increment(add(-3)).await.unwrap();
        let step = Operation::from(RowMutations::new().with(add(1)).when(check));
        let outcomes = table.batch(vec![step; 30]).await;
        assert_eq!(outcomes.iter().filter(|it| it.as_ref().unwrap().is_positive()).count(), 10);
        assert_eq!(
            table.get(Get::new(row)).await.unwrap().value("f", "n"),
            Some(&7_i64.to_be_bytes()[..])
        );
    }
}

#[tokio::test]
async fn a_row_of_a_million_columns_comes_in_small_pieces_through_a_restart() {
    const WIDTH: u32 = 1_000_000;
    let mut basalt = Basalt::start().unwrap();
    let table = basalt.create_table("t", ["f"]).await.unwrap();
    for first in (0..WIDTH).step_by(50_000) {
        let add = |put: Put, column: u32| put.column("f", column.to_be_bytes(), "");
        table.put((first..first + 50_000).fold(Put::new("wide"), add)).await.unwrap();
    }
    let (mut scanner, mut next) = (table.scan(Scan::new().partial_rows().limit(1)), 0_u32);
    while let Some(piece) = scanner.next().await.unwrap() {
        assert!(piece.encoded().len() < 4 << 20);
        if next == 0 {
            basalt.restart_node(0).unwrap();
        }
        for cell in piece.cells() {
            assert_eq!(cell.qualifier, next.to_be_bytes());
            next += 1;
        }
    }
    assert_eq!(next, WIDTH);
}
