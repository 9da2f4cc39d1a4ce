//! Filters.

use std::ops::Bound::{Excluded, Included};

use basaltdb_client::{Check, Delete, Get, Put, RowMutations, Scan};
use basaltdb_model::{ColumnOffset, ColumnTest, Comparator, Filter, Predicate};
use basaltdb_reference::Operation::{self, Flush, Split};

use super::Golden;
use crate::hbase::Mark::*;

fn rows_a_b_c(name: &'static str) -> Golden {
    Golden::new(name, &["f"]).put("a", "q", 1).put("b", "q", 1).put("c", "q", 1)
}

fn while_match(filter: Filter) -> Filter {
    Filter::WhileMatch(filter.into())
}

pub fn rows() -> Vec<Golden> {
    let until_b = || while_match(Filter::Row(Predicate::not_equal("b")));
    let spans = [(Excluded("a"), Included("b")), (Included("a"), Included("a"))];
    let paged =
        Operation::Scan { scan: Scan::new().filter(until_b()).into(), rows_per_call: Some(1) };
    vec![
        rows_a_b_c("a deleted row does not end a WhileMatch")
            .write(Delete::new("b"))
            .filter(until_b())
            .gives("a[f:q@1=v] c[f:q@1=v]")
            .but_hbase(HiddenRowShown, "a[f:q@1=v]"),
        rows_a_b_c("the size of a reply does not end a scan")
            .then(Split("c".into()))
            .then(paged)
            .gives("a[f:q@1=v] c[f:q@1=v]")
            .but_hbase(EndOfScan, "a[f:q@1=v]"),
        rows_a_b_c("a short key does not end a prefix")
            .put("a\0", "q", 1)
            .filter(Filter::prefix("a\0"))
            .gives(r"a\x00[f:q@1=v]")
            .but_hbase(ReadsPastEnd, "no rows"),
        rows_a_b_c("a key may be shorter than the prefix")
            .then(Flush)
            .get(Get::new("a").column("f", "q").filter(Filter::prefix("ab")))
            .gives("[]")
            .but_hbase_fails(ShortKeyThrows),
        rows_a_b_c("a reversed prefix may end in 0xFF")
            .write(Put::new(b"a\xFF").column_at("f", "q", 1, "v"))
            .scan(Scan::new().reversed().filter(Filter::prefix(b"a\xFF")))
            .gives(r"a\xFF[f:q@1=v]")
            .but_hbase(ReversedPrefix, "no rows"),
        rows_a_b_c("ranges that start at one key both count")
            .filter(Filter::row_ranges::<&str>(spans))
            .gives("a[f:q@1=v] b[f:q@1=v]")
            .but_hbase(RowRanges, "b[f:q@1=v]"),
        rows_a_b_c("a fuzzy filter may end while another seeks")
            .filter(Filter::prefix("c").and(Filter::fuzzy_row("0", b'?')))
            .gives("no rows")
            .but_hbase_fails(MissingSeek),
        rows_a_b_c("a Skip may hold ranges")
            .filter(Filter::Skip(Filter::row_ranges(["b"..="b"]).into()))
            .gives("b[f:q@1=v]")
            .but_hbase_fails(WrappedFilter),
        rows_a_b_c("a WhileMatch passes on the direction")
            .scan(Scan::new().reversed().filter(while_match(Filter::InclusiveStop("b".into()))))
            .gives("c[f:q@1=v] b[f:q@1=v]")
            .but_hbase(WrappedFilter, "no rows"),
        rows_a_b_c("a fuzzy scan can be reversed")
            .scan(Scan::new().reversed().filter(Filter::fuzzy_row("b", b'?')))
            .gives("b[f:q@1=v]")
            .but_hbase_fails(FuzzyRowHang),
    ]
}

pub fn columns() -> Vec<Golden> {
    let second = Filter::ColumnPagination { limit: 1, offset: ColumnOffset::Count(1) };
    vec![
        Golden::new("prefixes may nest", &["f"])
            .put("r", "ac", 1)
            .filter(Filter::MultipleColumnPrefix(["a".into(), "ab".into()].into()))
            .gives("r[f:ac@1=v]")
            .but_hbase(NestedPrefixes, "no rows"),
        Golden::new("the empty qualifier is one column", &["f VERSIONS=2"])
            .put("r", "", 1)
            .put("r", "", 2)
            .put("r", "q", 1)
            .filter(second)
            .gives("r[f:q@1=v]")
            .but_hbase(NextColumnIgnored, "r[f:@1=v]"),
        Golden::new("a seek among columns heeds a family's marker", &["f"])
            .put("r", "q", 1)
            .write(Delete::row_up_to("r", 2))
            .put("r", "", 3)
            .filter(Filter::column_prefix("q"))
            .gives("no rows")
            .but_hbase(SeekSkipsMarker, "r[f:q@1=v]"),
        Golden::new("a seek among versions heeds a column's marker", &["f VERSIONS=2"])
            .put("r", "q", 1)
            .write(Delete::new("r").column_up_to("f", "q", 2))
            .put("r", "q", 3)
            .filter(Filter::timestamps([1]))
            .gives("no rows")
            .but_hbase(SeekSkipsMarker, "r[f:q@1=v]"),
        Golden::new("an OR of columns can be reversed", &["f"])
            .put("r", "a", 1)
            .put("r", "b", 1)
            .put("r", "bc", 1)
            .scan(
                Scan::new().reversed().filter(Filter::column_prefix("b").or(Filter::FirstKeyOnly)),
            )
            .gives("r[f:a@1=v f:b@1=v f:bc@1=v]")
            .but_hbase(ReversedColumnSeek, "r[f:a@1=v]"),
    ]
}

pub fn values() -> Vec<Golden> {
    let fails = ColumnTest::new("f", "q", Predicate::equal("other"));
    let excluded =
        ColumnTest { filter_if_missing: true, latest_version_only: false, exclude: true, ..fails };
    let in_g = |row: &'static str| Put::new(row).column_at("g", "q", 1, "v");
    let passes = Filter::rows_where("f", "q", Predicate::equal("v"));
    vec![
        Golden::new("a row that fails gives no family", &["f", "g"])
            .put("r", "q", 1)
            .write(in_g("r"))
            .filter(excluded.into())
            .gives("no rows")
            .but_hbase(ExcludedColumn, "r[g:q@1=v]"),
        Golden::new("a reversed scan loads families on demand", &["f", "g"])
            .put("a", "q", 1)
            .write(in_g("b"))
            .scan(Scan::new().reversed().filter(passes.clone()))
            .gives("a[f:q@1=v]")
            .but_hbase(ReversedOnDemand, "refused"),
        Golden::new("a condition sees every family", &["f", "g"])
            .write(in_g("r"))
            .write(
                RowMutations::new()
                    .when(Check::passes(Filter::Skip(passes.into())))
                    .with(in_g("r")),
            )
            .gives("applied"),
        Golden::new("a long has eight bytes", &["f"])
            .put("r", "q", 1)
            .filter(Filter::Value(Predicate::equal(Comparator::Long(1))))
            .gives("refused")
            .but_hbase_fails(WrongWidth),
    ]
}
