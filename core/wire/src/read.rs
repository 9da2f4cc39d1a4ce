//! Gets, and what they share with scans.

use basaltdb_model::{Get, Result, Selection, TimeRange};
use bytes::BufMut;

use crate::call::RequestWriter;
use crate::error::{excerpt, unsupported};
use crate::{Call, Operation, RegionName, message};

pub(crate) fn encode_get(
    region: &RegionName,
    get: &Get,
    existence_only: bool,
    request: RequestWriter<'_, impl BufMut>,
) {
    let get = get_to_message(get, existence_only);
    request.put("Get", &message::GetRequest { region: region.into(), get });
}

pub(crate) fn decode_get(request: message::GetRequest) -> Result<Call> {
    Ok(Call::Single { region: request.region.into(), operation: get_from_message(request.get)? })
}

pub(crate) fn get_to_message(get: &Get, existence_only: bool) -> message::Get {
    message::Get {
        row: get.row.clone(),
        columns: encode_columns(&get.selection),
        time_range: encode_time_range(get.selection.time_range),
        versions: encode_count(get.selection.versions).filter(|&versions| versions != 1),
        existence_only: existence_only.then_some(true),
        ..Default::default()
    }
}

pub(crate) fn get_from_message(get: message::Get) -> Result<Operation> {
    if get.closest_row_before() {
        return unsupported("gets of the closest row before a key");
    }
    ReadFeatures {
        filter: &get.filter,
        attributes: &get.attributes,
        has_family_window: get.family_limit.is_some() || get.family_offset() > 0,
        has_family_time_ranges: get.family_time_ranges.is_some(),
        consistency: get.consistency(),
    }
    .refuse()?;
    let operation = if get.existence_only() { Operation::Exists } else { Operation::Get };
    let selection = decode_selection(get.columns, get.time_range, get.versions);
    let get = Get { row: get.row, selection };
    get.validate()?;
    Ok(operation(get))
}

/// The options of a read that would change its answer, and that the model lacks.
pub(crate) struct ReadFeatures<'a> {
    pub filter: &'a Option<message::Plugin>,
    pub attributes: &'a [message::Attribute],
    pub has_family_window: bool,
    pub has_family_time_ranges: bool,
    pub consistency: i32,
}

impl ReadFeatures<'_> {
    pub fn refuse(&self) -> Result<()> {
        refuse_filter(self.filter)?;
        if self.has_family_window {
            return unsupported("a limit or offset on the cells of each family");
        }
        if self.has_family_time_ranges {
            return unsupported("time ranges for single families");
        }
        if self.consistency != 0 {
            return unsupported("timeline-consistent reads from replicas");
        }
        refuse_attributes(self.attributes)
    }
}

pub(crate) fn refuse_filter(filter: &Option<message::Plugin>) -> Result<()> {
    match filter {
        Some(filter) => unsupported(format!("the filter {}", excerpt(&filter.class))),
        None => Ok(()),
    }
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

pub(crate) fn decode_selection(
    columns: Vec<message::Columns>,
    time_range: Option<message::TimeRange>,
    versions: Option<u32>,
) -> Selection {
    let (time_range, versions) = (decode_time_range(time_range), versions.unwrap_or(1));
    let mut selection = Selection { time_range, versions, ..Selection::default() };
    for message::Columns { family, qualifiers } in columns {
        let selected = selection.columns.entry(family).or_default();
        // As in HBase, naming a whole family undoes earlier mentions of its columns.
        if qualifiers.is_empty() {
            selected.clear();
        }
        selected.extend(qualifiers);
    }
    selection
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
