//! A cell: one version of one column of one row, or a marker that deletes some.

use std::fmt;

use crate::Printable;

/// Milliseconds since the Unix epoch by convention; any number from zero up is legal.
pub type Timestamp = i64;

/// In a mutation, asks the server to choose the timestamp.
pub const SERVER_TIME: Timestamp = i64::MAX;

/// The numbers are HBase's type codes. At one timestamp, the higher code sorts first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(u8)]
pub enum CellKind {
    Put = 4,
    /// Hides one column's version at exactly this timestamp.
    DeleteVersion = 8,
    /// Hides the versions at exactly this timestamp, in the whole family.
    DeleteFamilyVersion = 10,
    /// Hides one column's versions up to this timestamp.
    DeleteColumn = 12,
    /// Hides the versions up to this timestamp, in the whole family.
    DeleteFamily = 14,
}

impl CellKind {
    pub fn from_code(code: u8) -> Option<Self> {
        Some(match code {
            4 => Self::Put,
            8 => Self::DeleteVersion,
            10 => Self::DeleteFamilyVersion,
            12 => Self::DeleteColumn,
            14 => Self::DeleteFamily,
            _ => return None,
        })
    }

    /// Whether this marker covers a whole family. Such markers have an empty qualifier.
    pub fn covers_family(self) -> bool {
        matches!(self, Self::DeleteFamily | Self::DeleteFamilyVersion)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Cell<'a> {
    pub row: &'a [u8],
    pub family: &'a [u8],
    pub qualifier: &'a [u8],
    pub timestamp: Timestamp,
    pub kind: CellKind,
    pub value: &'a [u8],
}

impl Cell<'_> {
    /// Whether it comes after `other` in their row.
    pub fn follows(&self, other: &Cell<'_>) -> bool {
        (self.family, self.qualifier, other.timestamp, other.kind)
            > (other.family, other.qualifier, self.timestamp, self.kind)
    }
}

impl fmt::Debug for Cell<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [row, family, qualifier, value] =
            [self.row, self.family, self.qualifier, self.value].map(Printable);
        write!(formatter, "{row}/{family}:{qualifier}/{}/{:?}={value}", self.timestamp, self.kind)
    }
}

/// The timestamps in `start..end`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TimeRange {
    pub start: Timestamp,
    pub end: Timestamp,
}

impl TimeRange {
    pub const ALL: Self = Self { start: 0, end: i64::MAX };

    pub fn at(timestamp: Timestamp) -> Self {
        Self { start: timestamp, end: timestamp.saturating_add(1) }
    }

    pub fn contains(&self, timestamp: Timestamp) -> bool {
        self.start <= timestamp && timestamp < self.end
    }
}

impl Default for TimeRange {
    fn default() -> Self {
        Self::ALL
    }
}
