//! Builders for writes.

use std::ops::Range;
use std::time::Duration;

use basaltdb_model::{Edit, MutationKind, SERVER_TIME};
use bytes::Bytes;

use crate::{
    CellKind, Comparator, Comparison, Condition, Filter, IntoBytes, Mutation, Operation, RowWrite,
    TimeRange, Timestamp,
};

macro_rules! mutation {
    ($(#[$documentation:meta])* $builder:ident) => {
        $(#[$documentation])*
        #[derive(Debug, Clone, PartialEq, Eq)]
        #[must_use]
        pub struct $builder(Mutation);

        impl $builder {
            /// Changes the row with this key.
            pub fn new(row: impl IntoBytes) -> Self {
                Self(Mutation::new(MutationKind::$builder, row.into_bytes()))
            }

            fn edit(
                mut self,
                kind: CellKind,
                (family, qualifier): (impl IntoBytes, impl IntoBytes),
                timestamp: Timestamp,
                value: Bytes,
            ) -> Self {
                let (family, qualifier) = (family.into_bytes(), qualifier.into_bytes());
                self.0.edits.push(Edit { family, qualifier, timestamp, kind, value });
                self
            }
        }

        impl From<$builder> for Mutation {
            fn from(builder: $builder) -> Self {
                builder.0
            }
        }

        impl From<$builder> for RowWrite {
            fn from(builder: $builder) -> Self {
                builder.0.into()
            }
        }

        impl From<$builder> for Operation {
            fn from(builder: $builder) -> Self {
                Self::Write(builder.into())
            }
        }
    };
}

mutation! {
    /// New versions of some columns of a row.
    Put
}
mutation! {
    /// The removal of the named parts of a row, or of all of it if none is named.
    Delete
}
mutation! {
    /// Additions to counters: big-endian `i64` values, which start at zero.
    Increment
}
mutation! {
    /// Additions to the ends of values, which start empty.
    Append
}

macro_rules! writes_cells {
    ($($builder:ty),*) => {$(
        impl $builder {
            /// Lets the cells expire this long after their timestamps.
            pub fn ttl(mut self, ttl: Duration) -> Self {
                self.0.ttl_ms = i64::try_from(ttl.as_millis()).ok();
                self
            }
        }
    )*};
}

writes_cells!(Put, Increment, Append);

impl Put {
    /// Writes a value, which the server stamps.
    pub fn column(
        self,
        family: impl IntoBytes,
        qualifier: impl IntoBytes,
        value: impl IntoBytes,
    ) -> Self {
        self.column_at(family, qualifier, SERVER_TIME, value)
    }

    /// Writes a value with a timestamp of your own.
    pub fn column_at(
        self,
        family: impl IntoBytes,
        qualifier: impl IntoBytes,
        timestamp: Timestamp,
        value: impl IntoBytes,
    ) -> Self {
        self.edit(CellKind::Put, (family, qualifier), timestamp, value.into_bytes())
    }
}

impl Delete {
    /// Deletes the versions up to and including `timestamp`, in the whole row.
    pub fn row_up_to(row: impl IntoBytes, timestamp: Timestamp) -> Self {
        Self(Mutation { timestamp, ..Self::new(row).0 })
    }

    /// Deletes a family.
    pub fn family(self, family: impl IntoBytes) -> Self {
        self.family_up_to(family, SERVER_TIME)
    }

    /// Deletes a family's versions up to and including `timestamp`.
    pub fn family_up_to(self, family: impl IntoBytes, timestamp: Timestamp) -> Self {
        self.edit(CellKind::DeleteFamily, (family, ""), timestamp, Bytes::new())
    }

    /// Deletes a family's versions at exactly `timestamp`.
    pub fn family_version(self, family: impl IntoBytes, timestamp: Timestamp) -> Self {
        self.edit(CellKind::DeleteFamilyVersion, (family, ""), timestamp, Bytes::new())
    }

    /// Deletes all versions of a column.
    pub fn column(self, family: impl IntoBytes, qualifier: impl IntoBytes) -> Self {
        self.column_up_to(family, qualifier, SERVER_TIME)
    }

    /// Deletes a column's versions up to and including `timestamp`.
    pub fn column_up_to(
        self,
        family: impl IntoBytes,
        qualifier: impl IntoBytes,
        timestamp: Timestamp,
    ) -> Self {
        self.edit(CellKind::DeleteColumn, (family, qualifier), timestamp, Bytes::new())
    }

    /// Deletes a column's version at exactly `timestamp`.
    pub fn version(
        self,
        family: impl IntoBytes,
        qualifier: impl IntoBytes,
        timestamp: Timestamp,
    ) -> Self {
        self.edit(CellKind::DeleteVersion, (family, qualifier), timestamp, Bytes::new())
    }

    /// Deletes a column's newest version, which uncovers the one before.
    pub fn newest_version(self, family: impl IntoBytes, qualifier: impl IntoBytes) -> Self {
        self.version(family, qualifier, SERVER_TIME)
    }
}

impl Increment {
    /// Adds `amount`, which may be negative, to a counter.
    pub fn column(self, family: impl IntoBytes, qualifier: impl IntoBytes, amount: i64) -> Self {
        self.edit(
            CellKind::Put,
            (family, qualifier),
            SERVER_TIME,
            amount.to_be_bytes().into_bytes(),
        )
    }
}

impl Append {
    /// Adds `suffix` to the end of a column's newest value.
    pub fn column(
        self,
        family: impl IntoBytes,
        qualifier: impl IntoBytes,
        suffix: impl IntoBytes,
    ) -> Self {
        self.edit(CellKind::Put, (family, qualifier), SERVER_TIME, suffix.into_bytes())
    }
}

/// A condition on the newest version of one column, where an empty value counts as absent, or on
/// what a filter leaves of the row.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Check(Condition);

impl Check {
    /// Holds if the column has this value.
    pub fn equals(
        family: impl IntoBytes,
        qualifier: impl IntoBytes,
        value: impl IntoBytes,
    ) -> Self {
        Self::compare(value.into_bytes(), Comparison::Equal, family, qualifier)
    }

    /// Holds if the column has no value.
    pub fn absent(family: impl IntoBytes, qualifier: impl IntoBytes) -> Self {
        Self::equals(family, qualifier, "")
    }

    /// Holds if the column has any value.
    pub fn present(family: impl IntoBytes, qualifier: impl IntoBytes) -> Self {
        Self::compare("", Comparison::NotEqual, family, qualifier)
    }

    /// Takes bytes or any [`Comparator`], and reads from left to right:
    /// `compare("5", Less, ..)` holds if the column
    /// has `"7"`. Against a value that is not empty, an absent column fails every comparison.
    pub fn compare(
        value: impl Into<Comparator>,
        comparison: Comparison,
        family: impl IntoBytes,
        qualifier: impl IntoBytes,
    ) -> Self {
        let (family, qualifier) = (family.into_bytes(), qualifier.into_bytes());
        let (comparator, time_range) = (value.into(), TimeRange::ALL);
        Self(Condition::Value { family, qualifier, comparison, comparator, time_range })
    }

    /// Holds if a get of the row with this filter returns any cell.
    pub fn passes(filter: impl Into<Filter>) -> Self {
        Self(Condition::Filter { filter: filter.into().into(), time_range: TimeRange::ALL })
    }

    /// Looks only at the versions with these timestamps.
    pub fn time_range(mut self, Range { start, end }: Range<Timestamp>) -> Self {
        let (Condition::Value { time_range, .. } | Condition::Filter { time_range, .. }) =
            &mut self.0;
        *time_range = TimeRange { start, end };
        self
    }
}

impl From<Check> for Condition {
    fn from(check: Check) -> Self {
        check.0
    }
}

/// Mutations of one row that are applied together or not at all.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[must_use]
pub struct RowMutations {
    mutations: Vec<Mutation>,
    condition: Option<Condition>,
}

impl RowMutations {
    /// Starts with no mutations and no condition.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a [`Put`], [`Delete`], [`Increment`] or [`Append`].
    pub fn with(mut self, mutation: impl Into<Mutation>) -> Self {
        self.mutations.push(mutation.into());
        self
    }

    /// Applies the mutations only if a [`Check`] on their row holds.
    pub fn when(mut self, condition: impl Into<Condition>) -> Self {
        self.condition = Some(condition.into());
        self
    }
}

impl From<RowMutations> for RowWrite {
    fn from(RowMutations { mutations, condition }: RowMutations) -> Self {
        Self { mutations, condition, nonce: None }
    }
}

impl From<RowMutations> for Operation {
    fn from(mutations: RowMutations) -> Self {
        Self::Write(mutations.into())
    }
}
