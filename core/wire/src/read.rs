//! Gets, and what they share with scans.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use basaltdb_model::{Get, Result, Scan, Selection, TimeRange};
use bytes::{BufMut, Bytes};

use crate::call::RequestWriter;
use crate::error::unsupported;
use crate::reply::Form;
use crate::{Call, Operation, RegionName, ScanCall, message};

/// A get's or a scan's message that holds a selection. Their fields differ only in number.
macro_rules! encode_selection {
    ($message:ident, $selection:expr) => {{
        use crate::read::*;
        let selection: &basaltdb_model::Selection = $selection;
        crate::message::$message {
            columns: encode_columns(selection),
            filter: selection.filter.as_deref().map(crate::filter::encode_filter),
            time_range: encode_time_range(selection.time_range),
            family_time_ranges: encode_family_time_ranges(selection),
            versions: encode_count(selection.versions).filter(|&versions| versions != 1),
            family_offset: encode_count(selection.family_offset).filter(|&offset| offset > 0),
            family_limit: selection.family_limit.and_then(encode_count),
            families_on_demand: (!selection.families_on_demand).then_some(false),
            ..Default::default()
        }
    }};
}

/// Takes the selection out of a get's or a scan's message. A timeline-consistent read is given
/// the leader's answer, which is one of those that it allows.
macro_rules! decode_selection {
    ($message:ident) => {{
        use crate::read::*;
        refuse_attributes(&$message.attributes)?;
        let is_positive = |count: &u32| i32::try_from(*count).is_ok();
        basaltdb_model::Selection {
            columns: decode_columns($message.columns),
            filter: $message.filter.map(crate::filter::decode_filter).transpose()?,
            time_range: decode_time_range($message.time_range),
            family_time_ranges: decode_family_time_ranges($message.family_time_ranges),
            versions: $message.versions.unwrap_or(1),
            family_offset: $message.family_offset.filter(is_positive).unwrap_or(0),
            family_limit: $message.family_limit.filter(is_positive),
            families_on_demand: $message.families_on_demand.unwrap_or(true),
        }
    }};
}

pub(crate) use {decode_selection, encode_selection};

pub(crate) fn encode_get(
    region: &RegionName,
    get: &Get,
    existence_only: bool,
    request: RequestWriter<'_, impl BufMut>,
) {
    let get = get_to_message(get, existence_only);
    request.put("Get", &message::GetRequest { region: region.into(), get });
}

pub(crate) fn decode_get(mut request: message::GetRequest) -> Result<(Call, Form)> {
    let wants_closest_row = request.get.closest_row_before.take() == Some(true);
    let region = request.region.into();
    Ok(match get_from_message(request.get)? {
        Operation::Get(Get { row, selection }) if wants_closest_row => {
            let (start, limit) = (Bound::Included(row), Some(1));
            let scan = Scan { start, reversed: true, selection, limit, ..Scan::default() };
            let open = ScanCall::Open {
                region,
                scan,
                rows_max: 1,
                bytes_max: None,
                accepts_cuts: false,
                close: true,
            };
            (Call::Scan(open), Form::FirstRow)
        }
        _ if wants_closest_row => return unsupported("tests for the closest row before a key"),
        operation => (Call::Single { region, operation }, Form::Plain),
    })
}

pub(crate) fn get_to_message(get: &Get, existence_only: bool) -> message::Get {
    message::Get {
        row: get.row.clone(),
        existence_only: existence_only.then_some(true),
        ..encode_selection!(Get, &get.selection)
    }
}

pub(crate) fn get_from_message(get: message::Get) -> Result<Operation> {
    if get.closest_row_before() {
        return unsupported("gets of the closest row before a key in a batch");
    }
    let operation = if get.existence_only() { Operation::Exists } else { Operation::Get };
    let selection = decode_selection!(get);
    let get = Get { row: get.row, selection };
    get.validate()?;
    Ok(operation(get))
}

/// Attributes that HBase gives no meaning are the application's own, and are ignored.
pub(crate) fn refuse_attributes(attributes: &[message::Attribute]) -> Result<()> {
    attributes.iter().try_for_each(|attribute| match &attribute.name[..] {
        b"VISIBILITY" => unsupported("visibility labels"),
        b"acl" => unsupported("access control lists on cells"),
        _ => Ok(()),
    })
}

pub(crate) fn attribute<'a>(attributes: &'a [message::Attribute], name: &str) -> Option<&'a [u8]> {
    let found = attributes.iter().rfind(|attribute| attribute.name == name);
    found.map(|attribute| &attribute.value[..])
}

/// Java reads counts as signed numbers.
pub(crate) fn encode_count(count: u32) -> Option<u32> {
    Some(count.min(i32::MAX as u32))
}

pub(crate) fn encode_columns(selection: &Selection) -> Vec<message::Columns> {
    let columns = selection.columns.iter().map(|(family, qualifiers)| message::Columns {
        family: family.clone(),
        qualifiers: qualifiers.iter().cloned().collect(),
    });
    columns.collect()
}

pub(crate) fn decode_columns(columns: Vec<message::Columns>) -> BTreeMap<Bytes, BTreeSet<Bytes>> {
    let mut decoded = BTreeMap::<_, BTreeSet<_>>::new();
    for message::Columns { family, qualifiers } in columns {
        let selected = decoded.entry(family).or_default();
        // As in HBase, naming a whole family undoes earlier mentions of its columns.
        if qualifiers.is_empty() {
            selected.clear();
        }
        selected.extend(qualifiers);
    }
    decoded
}

pub(crate) fn encode_family_time_ranges(selection: &Selection) -> Vec<message::FamilyTimeRange> {
    let ranges = selection.family_time_ranges.iter().map(|(family, range)| {
        let time_range = encode_time_range(*range).unwrap_or_default();
        message::FamilyTimeRange { family: family.clone(), time_range }
    });
    ranges.collect()
}

pub(crate) fn decode_family_time_ranges(
    ranges: Vec<message::FamilyTimeRange>,
) -> BTreeMap<Bytes, TimeRange> {
    ranges.into_iter().map(|it| (it.family, decode_time_range(Some(it.time_range)))).collect()
}

pub(crate) fn encode_time_range(range: TimeRange) -> Option<message::TimeRange> {
    let (start, end) = (Some(range.start as u64), Some(range.end as u64));
    (range != TimeRange::ALL).then_some(message::TimeRange { start, end })
}

pub(crate) fn decode_time_range(range: Option<message::TimeRange>) -> TimeRange {
    range.map_or(TimeRange::ALL, |range| TimeRange {
        start: range.start() as i64,
        end: range.end.map_or(TimeRange::ALL.end, |end| end as i64),
    })
}
