//! Filters and comparators over one small table.

use basaltdb_model::{
    BitOperator, Cell, CellKind, Chance, ColumnOffset, Comparator, Comparison, Filter, Predicate,
    Printable, Row, Selection,
};

use crate::{RowOrder, Sieve, value_condition_holds};

/// Each cell is a family, a qualifier, a timestamp and a value.
const TABLE: [(&str, &str); 3] =
    [("r1", "fa2x fa1y fb2y gc1z"), ("r2", "fa2y fa1x gc2x"), ("s3", "fb1x fc1y")];

fn select(filter: impl Into<Filter>) -> Selection {
    Selection { filter: Some(filter.into().into()), ..Selection::default() }
}

fn parse(filter: &str) -> Selection {
    select(filter.parse::<Filter>().unwrap())
}

/// What is left of the table, with a bar between rows.
fn scan(selection: &Selection) -> String {
    let mut sieve = Sieve::new(selection, RowOrder::FORWARD).unwrap().unwrap();
    let show = |Cell { family, qualifier, timestamp, value, .. }| {
        format!("{}{}{timestamp}{}", Printable(family), Printable(qualifier), Printable(value))
    };
    let rows = TABLE.map(|(key, cells)| {
        let cells = cells.split(' ').map(str::as_bytes).map(|cell| Cell {
            row: key.as_bytes(),
            family: &cell[..1],
            qualifier: &cell[1..2],
            timestamp: (cell[2] - b'0').into(),
            kind: CellKind::Put,
            value: &cell[3..],
        });
        sieve.sift(&cells.collect::<Row>()).unwrap()
    });
    let rows = rows.iter().map(|row| row.cells().map(show).collect::<Vec<_>>().join(" "));
    rows.collect::<Vec<_>>().join("|")
}

const CASES: &str = r"
PrefixFilter('r2') => |fa2y gc2x|
InclusiveStopFilter('r1') => fa2x fb2y gc1z||
RowFilter(!=, 'substring:R') => ||fb1x fc1y
PageFilter(2) => fa2x fb2y gc1z|fa2y gc2x|
PageFilter(0) => ||
FamilyFilter(>, 'binary:f') => gc1z|gc2x|
QualifierFilter(<=, 'binary:b') => fa2x fb2y|fa2y|fb1x
ValueFilter(=, 'binary:x') => fa2x|fa1x gc2x|fb1x
ColumnPrefixFilter('c') => gc1z|gc2x|fc1y
MultipleColumnPrefixFilter('a', 'c') => fa2x gc1z|fa2y gc2x|fc1y
MultipleColumnPrefixFilter('', 'a') => fa2x fb2y gc1z|fa2y gc2x|fb1x fc1y
ColumnRangeFilter('a', false, 'c', false) => fb2y||fb1x
ColumnPaginationFilter(1, 1) => fb2y|gc2x|fc1y
ColumnCountGetFilter(2) => fa2x fb2y||
FirstKeyOnlyFilter() AND KeyOnlyFilter() => fa2|fa2|fb1
FirstKeyOnlyFilter() AND KeyOnlyFilter(true) AND PageFilter(1) => fa2\x00\x00\x00\x01||
TimestampsFilter(1) => fa1y gc1z|fa1x|fb1x fc1y
ColumnValueFilter('f', 'a', =, 'binary:y') => fa1y|fa2y|
SingleColumnValueFilter('f', 'a', =, 'binary:y') => |fa2y gc2x|fb1x fc1y
SingleColumnValueFilter('f', 'a', =, 'binary:y', true, false) => fa2x fb2y gc1z|fa2y gc2x|
SingleColumnValueFilter('g', 'c', =, 'binary:x', true, true) => |fa2y gc2x|
SingleColumnValueExcludeFilter('g', 'c', =, 'binary:x', true, true) => |fa2y|
DependentColumnFilter('g', 'c') => gc1z|fa2y gc2x|
DependentColumnFilter('f', 'a', true, =, 'binary:x') => fb2y||
SKIP ValueFilter(!=, 'binary:z') => |fa2y gc2x|fb1x fc1y
WHILE ValueFilter(!=, 'binary:z') => fa2x fb2y||
WHILE RowFilter(!=, 'binary:r2') => fa2x fb2y gc1z||
ValueFilter(=, 'binary:y') AND FirstKeyOnlyFilter() => fa1y|fa2y|fc1y
FirstKeyOnlyFilter() AND ValueFilter(=, 'binary:y') => |fa2y|
PrefixFilter('s') OR ColumnPrefixFilter('c') => gc1z|gc2x|fb1x fc1y
ColumnPaginationFilter(1, 1) OR ValueFilter(=, 'binary:z') => fb2y gc1z|gc2x|fc1y
(ColumnPrefixFilter('a') AND KeyOnlyFilter()) OR ColumnPrefixFilter('b') => fa2 fb2y|fa2|fb1x
ColumnPrefixFilter('c') AND SingleColumnValueFilter('f', 'a', =, 'binary:x', true, true) => ||
";

#[test]
fn filter_strings_give_these_cells() {
    for case in CASES.trim().lines() {
        let (filter, expected) = case.split_once(" => ").unwrap();
        assert_eq!(scan(&parse(filter)), expected, "{filter}");
    }
}

#[test]
fn filters_without_a_string_give_these_cells() {
    let from_b = ColumnOffset::Qualifier("b".into());
    let never = Predicate::new(Comparison::Never, "x");
    for (filter, expected) in [
        (Filter::row_ranges(["r2".."r3", "a".."r1"]), "|fa2y gc2x|"),
        (Filter::fuzzy_row("?3", b'?'), "||fb1x fc1y"),
        (Filter::RandomRow(Chance(0.0)), "||"),
        (Filter::RandomRow(Chance(1.0)).and(Filter::FirstKeyOnly), "fa2x|fa2y|fb1x"),
        (Filter::ColumnPagination { limit: 1, offset: from_b }, "fb2y|gc2x|fb1x"),
        (Filter::FirstKeyValueMatchingQualifiers(["b".into()].into()), "fa2x fb2y|fa2y gc2x|fb1x"),
        (Filter::timestamps([1]), "fa1y gc1z|fa1x|fb1x fc1y"),
        (Filter::Value(never), "||"),
        (Filter::Any(Vec::new()).and(Filter::FirstKeyOnly), "fa2x|fa2y|fb1x"),
    ] {
        assert_eq!(scan(&select(filter.clone())), expected, "{filter:?}");
    }
}

#[test]
fn versions_and_then_each_familys_window_are_counted_after_the_filter() {
    let filtered = Selection { versions: 2, ..parse("ValueFilter(!=, 'binary:z')") };
    assert_eq!(scan(&filtered), "fa2x fa1y fb2y|fa2y fa1x gc2x|fb1x fc1y");
    let window = |family_offset, limit| {
        scan(&Selection { family_offset, family_limit: Some(limit), ..filtered.clone() })
    };
    assert_eq!(window(0, 1), "fa2x|fa2y gc2x|fb1x");
    assert_eq!(window(1, 1), "fa1y|fa1x|fc1y");
    assert_eq!(window(0, 0), "||");
}

#[test]
fn the_regular_expressions_of_a_filter_share_one_allowance() {
    let large = Filter::Value(Predicate::equal(Comparator::regex("a{90000}")));
    let sieve =
        |count| Sieve::new(&select(Filter::Any(vec![large.clone(); count])), RowOrder::FORWARD);
    assert!(sieve(2).is_ok() && sieve(3).is_err());
}

#[test]
fn the_size_of_a_filter_counts_its_operands_and_programs() {
    let bytes = |operand: Comparator| {
        let selection = select(Filter::Value(Predicate::equal(operand)));
        Sieve::new(&selection, RowOrder::FORWARD).unwrap().unwrap().filter_bytes().unwrap()
    };
    assert!(bytes(Comparator::regex(r"^user-\d+@.*\.org$")) < 4 << 10);
    assert!(bytes(Comparator::regex("v|a{99000}")) > 2 << 20);
    assert!(bytes(Comparator::Binary(vec![0; 1 << 20].into())) > 1 << 20);
}

#[test]
fn a_condition_sets_its_operand_against_the_stored_value() {
    use Comparison::{Equal, Greater, Less, NotEqual};
    let bits = |operator| Comparator::Bit { mask: vec![0b0110].into(), operator };
    let component = || Comparator::BinaryComponent { value: "bc".into(), offset: 1 };
    let cases: [(Comparator, _, &[u8]); _] = [
        ("10".into(), Less, b"9"),
        ("".into(), NotEqual, b"x"),
        (Comparator::prefix("ab"), Equal, b"abc"),
        (Comparator::prefix("ab"), Greater, b"a"),
        (component(), Equal, b"abcd"),
        (component(), Greater, b"ab"),
        (Comparator::Long(1), Greater, &[0xFF; 8]),
        (Comparator::decimal(150, 2), Equal, &[0, 0, 0, 1, 15]),
        (Comparator::decimal(-1, i32::MIN), Less, &[0x7F, 0xFF, 0xFF, 0xFF, 0x80]),
        (Comparator::decimal(1, i32::MAX), Greater, &[0, 0, 0, 0, 0]),
        (bits(BitOperator::And), Equal, &[0b0011]),
        (bits(BitOperator::And), NotEqual, &[0b1001]),
        (bits(BitOperator::Xor), NotEqual, &[0b0110]),
        (bits(BitOperator::Or), NotEqual, &[1, 1]),
        (Comparator::substring("ÄB"), Equal, "xäBy".as_bytes()),
        (Comparator::regex("^b"), Greater, b"ab"),
    ];
    for (operand, comparison, stored) in cases {
        for asked in [comparison, if comparison == Equal { NotEqual } else { Equal }] {
            let holds = value_condition_holds(&operand, asked, Some(stored));
            assert_eq!(holds, Ok(asked == comparison), "{operand:?} {asked:?} {stored:?}");
        }
    }
    assert_eq!(value_condition_holds(&"x".into(), NotEqual, None), Ok(false));
    assert_eq!(value_condition_holds(&Comparator::Null, Equal, None), Ok(true));
    assert!(value_condition_holds(&Comparator::Long(1), Equal, Some(b"1")).is_err());
}
