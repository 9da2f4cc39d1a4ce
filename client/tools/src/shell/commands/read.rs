//! Commands that read rows.

use std::num::NonZeroU64;
use std::ops::Bound;

use basaltdb_client::Scan;
use basaltdb_model::{self as model, Filter, Get, Selection, TimeRange};
use bytes::Bytes;

use super::{Command, split_column};
use crate::shell::arguments::{Argument, Arguments, Options};
use crate::shell::cells::{CellFormat, Converter};
use crate::shell::failure::Result;
use crate::shell::request::{Action, Request, RowRequest};

const COUNT_INTERVAL: NonZeroU64 = NonZeroU64::new(1000).unwrap();
/// HBase takes these after a column's last colon for converters too, and not for part of its name.
const MISSING_CONVERTERS: [&[u8]; 3] = [b"toFloat", b"toBigDecimal", b"toBytes"];

pub const GET: Command = Command {
    name: "get",
    summary: "Shows one row, or some of its columns.",
    details: "\
get 't', 'row'
get 't', 'row', 'f:a', 'g'
get 't', 'row', 'f:counter:toLong'
get 't', 'row', {COLUMN => 'f:a', VERSIONS => 3}
get 't', 'row', {TIMERANGE => [1000, 2000]}
get 't', 'row', {FILTER => \"ColumnPrefixFilter('a')\"}

Options: COLUMN(S), TIMESTAMP, TIMERANGE, VERSIONS, FILTER, MAXLENGTH, FORMATTER.",
    plan: get,
};

fn get(arguments: &mut Arguments) -> Result<Action> {
    let (table, row) = (arguments.table()?, arguments.required("row")?.bytes()?);
    let columns = arguments.before_options().collect();
    let mut options = arguments.options()?;
    let mut format = cell_format(&mut options)?;
    let get = Get { row, selection: selection(columns, &mut options, &mut format)? };
    options.finish("get")?;
    get.validate()?;
    Ok(Request::Rows(table, RowRequest::Get(get, format)).into())
}

pub const GET_COUNTER: Command = Command {
    name: "get_counter",
    summary: "Shows a counter that incr wrote.",
    details: "get_counter 't', 'row', 'f:counter'",
    plan: |arguments| {
        let (table, row) = (arguments.table()?, arguments.required("row")?.bytes()?);
        let (family, qualifier) = split_column(&arguments.required("column")?.bytes()?);
        let columns = [(family, [qualifier.unwrap_or_default()].into())].into();
        let get = Get { row, selection: Selection { columns, ..Selection::default() } };
        get.validate()?;
        Ok(Request::Rows(table, RowRequest::GetCounter(get)).into())
    },
};

pub const SCAN: Command = Command {
    name: "scan",
    summary: "Shows a table's rows in order.",
    details: "\
scan 't'
scan 't', {COLUMNS => ['f:a', 'g'], LIMIT => 10}
scan 't', {STARTROW => 'a', STOPROW => 'm'}
scan 't', {ROWPREFIXFILTER => '2024', REVERSED => true}
scan 't', {RAW => true, VERSIONS => 10}
scan 't', {FILTER => \"ValueFilter(=, 'substring:oslo') AND KeyOnlyFilter()\"}

Options: COLUMN(S), STARTROW, STOPROW, ROWPREFIXFILTER, LIMIT, REVERSED, RAW, TIMESTAMP,
TIMERANGE, VERSIONS, FILTER, BATCH, MAXLENGTH, FORMATTER. STOPROW and the end of TIMERANGE are
excluded.",
    plan: |arguments| {
        let (table, mut options) = (arguments.table()?, arguments.options()?);
        let mut format = cell_format(&mut options)?;
        let batch: Option<i32> = options.integer("BATCH", 1)?;
        let scan =
            scan(&mut options, &mut format, |scan| scan.batch = batch.map(i32::unsigned_abs))?;
        options.finish("scan")?;
        Ok(Request::Rows(table, RowRequest::Scan(scan, format)).into())
    },
};

pub const COUNT: Command = Command {
    name: "count",
    summary: "Counts a table's rows, and reports every INTERVAL rows on the way.",
    details: "\
count 't'
count 't', INTERVAL => 100_000
count 't', {ROWPREFIXFILTER => '2024'}

It takes the options of scan that choose rows.",
    plan: count,
};

fn count(arguments: &mut Arguments) -> Result<Action> {
    let (table, interval) = (arguments.table()?, arguments.optional());
    let mut options = arguments.options()?;
    let interval = options.take("INTERVAL").or(interval).map(|rows| rows.integer(1)).transpose()?;
    let interval = interval.and_then(NonZeroU64::new).unwrap_or(COUNT_INTERVAL);
    let scan = scan(&mut options, &mut CellFormat::default(), |scan| {
        let one_key = || Filter::FirstKeyOnly.and(Filter::key_only()).into();
        scan.selection.filter.get_or_insert_with(one_key);
    })?;
    options.finish("count")?;
    Ok(Request::Rows(table, RowRequest::Count { scan, interval }).into())
}

fn scan(
    options: &mut Options,
    format: &mut CellFormat,
    adjust: impl FnOnce(&mut model::Scan),
) -> Result<Scan> {
    let bound = |key: Option<Argument>, bound: fn(Bytes) -> Bound<Bytes>| -> Result<_> {
        let key = key.map(|key| key.bytes()).transpose()?;
        Ok(key.filter(|key| !key.is_empty()).map_or(Bound::Unbounded, bound))
    };
    let start = bound(options.take_any(&["STARTROW", "STARTKEY"])?, Bound::Included)?;
    let mut stop = bound(options.take_any(&["STOPROW", "ENDROW", "ENDKEY"])?, Bound::Excluded)?;
    // HBase reads equal ends as that one row.
    if matches!((&start, &stop), (Bound::Included(start), Bound::Excluded(stop)) if start == stop) {
        stop = start.clone();
    }
    let reversed = options.flag("REVERSED")?;
    let limit: Option<i32> = options.integer("LIMIT", -1)?;
    let limit = limit.filter(|&limit| limit > 0).map(i32::unsigned_abs);
    // These tune HBase's transfers and change no answer.
    for hint in ["CACHE", "CACHE_BLOCKS", "MAX_RESULT_SIZE", "READ_TYPE"] {
        options.take(hint);
    }
    let (raw, selection) = (options.flag("RAW")?, selection(Vec::new(), options, format)?);
    let mut scan =
        model::Scan { start, stop, reversed, raw, selection, limit, ..model::Scan::default() };
    adjust(&mut scan);
    scan.validate()?;
    Ok(match options.take("ROWPREFIXFILTER") {
        Some(prefix) => Scan::from(scan).prefix(prefix.bytes()?),
        None => scan.into(),
    })
}

fn cell_format(options: &mut Options) -> Result<CellFormat> {
    let converter = options.take("FORMATTER").map(|name| name.choice(&Converter::BY_NAME));
    let length_max: Option<i32> = options.integer("MAXLENGTH", -1)?;
    Ok(CellFormat {
        converter: converter.transpose()?.unwrap_or_default(),
        length_max: length_max.and_then(|length| length.try_into().ok()),
        ..CellFormat::default()
    })
}

/// Reads the options that get and scan share. Columns' converters go into `format`.
fn selection(
    mut columns: Vec<Argument>,
    options: &mut Options,
    format: &mut CellFormat,
) -> Result<Selection> {
    let versions: i32 = options.integer("VERSIONS", 1)?.unwrap_or(1);
    let (versions, time_range) = (versions.unsigned_abs(), time_range(options)?);
    let filter = options.take("FILTER").map(|text| filter(&text)).transpose()?.map(Into::into);
    let mut selection = Selection { versions, time_range, filter, ..Selection::default() };
    columns
        .extend(options.take_any(&["COLUMNS", "COLUMN"])?.into_iter().flat_map(Argument::flatten));
    for column in columns {
        let (family, qualifier) = split_column(&column.bytes()?);
        let qualifiers = selection.columns.entry(family.clone()).or_default();
        // As in HBase, the later of a family and one of its columns wins.
        let Some(mut qualifier) = qualifier else {
            qualifiers.clear();
            continue;
        };
        if let Some(converter) = take_converter(&mut qualifier, &column)? {
            format.columns.insert((family, qualifier.clone()), converter);
        }
        qualifiers.insert(qualifier);
    }
    Ok(selection)
}

fn filter(text: &Argument) -> Result<Filter> {
    Filter::parse(&text.bytes()?).map_err(|error| text.mistake(error.to_string()))
}

/// Takes a last part such as `:toInt` off a qualifier.
fn take_converter(qualifier: &mut Bytes, column: &Argument) -> Result<Option<Converter>> {
    let Some(colon) = qualifier.iter().rposition(|&byte| byte == b':') else { return Ok(None) };
    let suffix = &qualifier[colon + 1..];
    let names_class = suffix.starts_with(b"c(") && suffix.windows(2).any(|pair| pair == b").");
    if names_class || MISSING_CONVERTERS.contains(&suffix) {
        let names = Converter::BY_NAME.map(|(name, _)| name).join(", ");
        return Err(column.mistake(format!("This converter is not supported. Use {names}.")));
    }
    let found = Converter::BY_NAME.into_iter().find(|(name, _)| name.as_bytes() == suffix);
    Ok(found.map(|(_, converter)| converter).inspect(|_| qualifier.truncate(colon)))
}

fn time_range(options: &mut Options) -> Result<TimeRange> {
    match (options.integer("TIMESTAMP", 0)?, options.take("TIMERANGE")) {
        (None, None) => Ok(TimeRange::ALL),
        (Some(timestamp), None) => Ok(TimeRange::at(timestamp)),
        (Some(_), Some(range)) => Err(range.mistake("Give only one of TIMESTAMP, TIMERANGE.")),
        (None, Some(range)) => match &range.clone().flatten()[..] {
            [start, end] => {
                let start = start.integer(0)?;
                Ok(TimeRange { start, end: end.integer(start)? })
            }
            _ => Err(range.mistake("Expected two timestamps: [start, end].")),
        },
    }
}
