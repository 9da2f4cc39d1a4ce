//! Operations and answers as short text, which leaves out what is at its default.

use std::fmt::{self, Display, Formatter};

use basaltdb_model::{
    CellKind, Condition, Mutation, Printable, Row, RowWrite, SERVER_TIME, Scan, Selection,
    TableSchema, TimeRange, Timestamp,
};

use crate::generate::{FUTURE, PAST};
use crate::{Answer, CLOCK, Expected, Operation};

/// Displays a part of the data model.
pub struct Shown<T>(pub T);

/// Displays a table's families.
pub struct Settings<'a>(pub &'a TableSchema);

impl Display for Settings<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        join(out, " ", &self.0.families, |out, family| {
            write!(out, "{}(", Printable(&family.name))?;
            join(out, " ", &family.attributes.values, |out, (key, value)| {
                write!(out, "{}={}", Printable(key), Printable(value))
            })?;
            write!(out, ")")
        })
    }
}

fn join<T>(
    out: &mut Formatter<'_>,
    separator: &str,
    items: impl IntoIterator<Item = T>,
    show: impl Fn(&mut Formatter<'_>, T) -> fmt::Result,
) -> fmt::Result {
    items.into_iter().enumerate().try_for_each(|(index, item)| {
        out.write_str(if index == 0 { "" } else { separator })?;
        show(out, item)
    })
}

/// Shows ` name=value` unless the value is the default.
fn option<T: fmt::Debug + PartialEq>(
    out: &mut Formatter<'_>,
    name: &str,
    value: T,
    default: T,
) -> fmt::Result {
    if value == default { Ok(()) } else { write!(out, " {name}={value:?}") }
}

impl Display for Shown<Timestamp> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let bands = [("past", PAST), ("clock", CLOCK.start), ("future", FUTURE)];
        match bands.iter().find(|(_, start)| (*start..start + 1_000_000).contains(&self.0)) {
            Some((name, start)) => write!(out, "{name}+{}", self.0 - start),
            None if self.0 == SERVER_TIME => write!(out, "max"),
            None => write!(out, "{}", self.0),
        }
    }
}

impl Display for Shown<TimeRange> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self.0 {
            TimeRange::ALL => Ok(()),
            TimeRange { start, end } => write!(out, " times={}..{}", Shown(start), Shown(end)),
        }
    }
}

impl Display for Shown<&Selection> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let selection = self.0;
        for (family, qualifiers) in &selection.columns {
            write!(out, " {}:{qualifiers:?}", Printable(family))?;
        }
        write!(out, "{}", Shown(selection.time_range))?;
        for (family, range) in &selection.family_time_ranges {
            write!(out, " in {}({} )", Printable(family), Shown(*range))?;
        }
        option(out, "versions", selection.versions, 1)?;
        option(out, "family_offset", selection.family_offset, 0)?;
        option(out, "family_limit", selection.family_limit, None)?;
        option(out, "families_on_demand", selection.families_on_demand, true)?;
        selection.filter.iter().try_for_each(|filter| write!(out, " {filter:?}"))
    }
}

impl Display for Shown<&Scan> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let (scan, default) = (self.0, Scan::default());
        option(out, "start", &scan.start, &default.start)?;
        option(out, "stop", &scan.stop, &default.stop)?;
        option(out, "reversed", scan.reversed, false)?;
        option(out, "raw", scan.raw, false)?;
        option(out, "limit", scan.limit, None)?;
        option(out, "batch", scan.batch, None)?;
        option(out, "partial_rows", scan.partial_rows, false)?;
        Shown(&scan.selection).fmt(out)
    }
}

fn show_cell(
    out: &mut Formatter<'_>,
    (family, qualifier): (&[u8], &[u8]),
    timestamp: Timestamp,
    kind: CellKind,
    value: &[u8],
) -> fmt::Result {
    write!(out, "{}:{}", Printable(family), Printable(qualifier))?;
    if timestamp != SERVER_TIME {
        write!(out, "@{}", Shown(timestamp))?;
    }
    match kind {
        CellKind::Put => write!(out, "={}", Printable(value)),
        marker => write!(out, "/{marker:?}"),
    }
}

impl Display for Shown<&Mutation> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let mutation = self.0;
        write!(out, "{:?} {:?} [", mutation.kind, Printable(&mutation.row))?;
        join(out, " ", &mutation.edits, |out, edit| {
            show_cell(out, (&edit.family, &edit.qualifier), edit.timestamp, edit.kind, &edit.value)
        })?;
        write!(out, "]{}", Shown(mutation.time_range))?;
        option(out, "up_to", mutation.timestamp, SERVER_TIME)?;
        option(out, "ttl_ms", mutation.ttl_ms, None)
    }
}

impl Display for Shown<&RowWrite> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match &self.0.condition {
            Some(Condition::Value { family, qualifier, comparison, comparator, time_range }) => {
                let (family, qualifier) = (Printable(family), Printable(qualifier));
                let times = Shown(*time_range);
                write!(out, "if {comparator:?} {comparison:?} {family}:{qualifier}{times} then ")?;
            }
            Some(Condition::Filter { filter, time_range }) => {
                write!(out, "if {filter:?}{} then ", Shown(*time_range))?;
            }
            None => {}
        }
        join(out, " and ", &self.0.mutations, |out, mutation| Shown(mutation).fmt(out))
    }
}

impl Display for Operation {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Get(get) => write!(out, "get {:?}{}", Printable(&get.row), Shown(&get.selection)),
            Self::Exists(get) => write!(out, "exists: {}", Self::Get(get.clone())),
            Self::Write(write) => Shown(write).fmt(out),
            Self::Batch(parts) => {
                write!(out, "batch: ")?;
                join(out, "; ", parts, |out, part| part.fmt(out))
            }
            Self::Scan { scan, rows_per_call } => {
                write!(out, "scan{}", Shown(scan))?;
                option(out, "rows_per_call", *rows_per_call, None)
            }
            Self::Alter(schema) => write!(out, "alter {}", Settings(schema)),
            Self::Flush | Self::MajorCompact | Self::Split(_) | Self::Truncate { .. } => {
                write!(out, "{self:?}")
            }
        }
    }
}

impl Display for Shown<&Row> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "{}[", Printable(self.0.key()))?;
        join(out, " ", self.0.cells(), |out, cell| {
            show_cell(out, (cell.family, cell.qualifier), cell.timestamp, cell.kind, cell.value)
        })?;
        write!(out, "]")
    }
}

impl Display for Answer {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Row(row) => Shown(row).fmt(out),
            Self::Exists(exists) => exists.fmt(out),
            Self::Written(outcome) if !outcome.applied => write!(out, "not applied"),
            Self::Written(outcome) if outcome.cells.is_empty() => write!(out, "applied"),
            Self::Written(outcome) => Shown(&outcome.cells).fmt(out),
            Self::Batch(parts) => join(out, "; ", parts, |out, part| part.fmt(out)),
            Self::Rows(rows) if rows.is_empty() => write!(out, "no rows"),
            Self::Rows(rows) => join(out, " ", rows, |out, row| Shown(row).fmt(out)),
            Self::Done => write!(out, "done"),
            Self::Refused => write!(out, "refused"),
        }
    }
}

impl Display for Expected {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exactly(answer) => answer.fmt(out),
            Self::Batch(parts) => join(out, "; ", parts, |out, part| part.fmt(out)),
            Self::RefusedOr(expected) => write!(out, "refused, or {expected}"),
            Self::Between { least, most } => {
                let [least, most] = [least, most].map(|rows| Answer::Rows(rows.clone()));
                write!(out, "at least {least} and at most {most}")
            }
        }
    }
}
