//! The workload's picture of a row: six columns in three families, holding numbers.
//!
//! Every write has an id from 1 up. A register holds the id of the write that set it, and the log
//! holds the ids of the appends to it, so a read names the writes that it saw. Zero means absent.

use std::fmt;

use serde::Serialize;

pub(crate) const FAMILIES: [&str; 3] = ["a", "b", "c"];
/// Family and qualifier: the registers, then the counter, then the log.
pub(crate) const COLUMNS: [(&str, &str); 6] =
    [("a", ""), ("a", "x"), ("b", "x"), ("c", "x"), ("a", "count"), ("b", "log")];
pub(crate) const REGISTER_COUNT: usize = 4;
pub(crate) const COUNTER: usize = 4;
pub(crate) const LOG: usize = 5;
pub(crate) const ABSENT: u64 = 0;

/// An increment adds one to one of the counter's eight bytes, its lane. The difference between two
/// readings then tells how many increments of each lane came between them, with no search.
pub(crate) const LANE_COUNT: usize = 8;

pub(crate) fn lane_amount(lane: usize) -> u64 {
    1 << (8 * lane)
}

/// Indexes into [`COLUMNS`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub(crate) struct ColumnSet(u8);

impl ColumnSet {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self((1 << COLUMNS.len()) - 1);

    pub fn of(column: usize) -> Self {
        Self(1 << column)
    }

    pub fn family(family: usize) -> Self {
        Self::ALL.iter().filter(|&column| COLUMNS[column].0 == FAMILIES[family]).collect()
    }

    pub fn contains(self, column: usize) -> bool {
        self.0 & 1 << column != 0
    }

    pub fn iter(self) -> impl Iterator<Item = usize> {
        (0..COLUMNS.len()).filter(move |&column| self.contains(column))
    }
}

impl FromIterator<usize> for ColumnSet {
    fn from_iter<I: IntoIterator<Item = usize>>(columns: I) -> Self {
        Self(columns.into_iter().fold(0, |set, column| set | 1 << column))
    }
}

/// The cells that a read, increment or append returned.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub(crate) struct RowValue {
    pub registers: [u64; REGISTER_COUNT],
    pub counter: u64,
    pub log: Vec<u64>,
}

impl RowValue {
    /// A column as one number. The log's is its last id.
    pub fn column(&self, column: usize) -> u64 {
        match column {
            COUNTER => self.counter,
            LOG => self.log.last().copied().unwrap_or(ABSENT),
            register => self.registers[register],
        }
    }
}

/// Holds if a register's being `value` is as `equal` says.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub(crate) struct Guard {
    pub register: usize,
    pub equal: bool,
    pub value: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub(crate) enum Change {
    /// A put, a delete, or both at once. `set` holds only registers, and none of `delete`.
    Mutate {
        guard: Option<Guard>,
        set: ColumnSet,
        delete: ColumnSet,
    },
    Increment {
        lane: usize,
    },
    Append,
}

impl Change {
    pub fn put(set: ColumnSet) -> Self {
        Self::Mutate { guard: None, set, delete: ColumnSet::NONE }
    }

    /// The columns that its answer holds.
    pub fn returns(self) -> ColumnSet {
        match self {
            Self::Mutate { .. } => ColumnSet::NONE,
            Self::Increment { .. } => ColumnSet::of(COUNTER),
            Self::Append => ColumnSet::of(LOG),
        }
    }

    /// The columns that it leaves its id in.
    pub fn marks(self) -> ColumnSet {
        match self {
            Self::Mutate { set, .. } => set,
            Self::Increment { .. } => ColumnSet::NONE,
            Self::Append => ColumnSet::of(LOG),
        }
    }
}

impl fmt::Display for ColumnSet {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::ALL {
            return formatter.write_str("row");
        }
        let name = |column: usize| format!("{}:{}", COLUMNS[column].0, COLUMNS[column].1);
        formatter.write_str(&self.iter().map(name).collect::<Vec<_>>().join(","))
    }
}

impl fmt::Display for RowValue {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cell = |column| {
            let name = ColumnSet::of(column);
            match column {
                COUNTER => format!("{name}={:#018x}", self.counter),
                LOG => {
                    let hidden = self.log.len().saturating_sub(4);
                    let ellipsis = if hidden > 0 { ".." } else { "" };
                    format!("{name}={ellipsis}{:?}", &self.log[hidden..])
                }
                register => format!("{name}=#{}", self.registers[register]),
            }
        };
        let present = ColumnSet::ALL.iter().filter(|&column| self.column(column) != ABSENT);
        write!(formatter, "{{{}}}", present.map(cell).collect::<Vec<_>>().join(" "))
    }
}

impl fmt::Display for Change {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Increment { lane } => write!(formatter, "increment by {:#x}", lane_amount(lane)),
            Self::Append => formatter.write_str("append"),
            Self::Mutate { guard, set, delete } => {
                let parts = [("put", set), ("delete", delete)].into_iter();
                let parts = parts.filter(|part| part.1 != ColumnSet::NONE);
                let parts: Vec<_> = parts.map(|(verb, set)| format!("{verb} {set}")).collect();
                formatter.write_str(&parts.join(" and "))?;
                let Some(Guard { register, equal, value }) = guard else { return Ok(()) };
                let verb = if equal { "is" } else { "is not" };
                let value = if value == ABSENT { "absent".into() } else { format!("#{value}") };
                write!(formatter, " if {} {verb} {value}", ColumnSet::of(register))
            }
        }
    }
}
