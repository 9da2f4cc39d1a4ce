//! Mutations and conditions.

use basaltdb_model::{
    CellKind, Comparator, Condition, Edit, Mutation, MutationKind, RowWrite, SERVER_TIME,
    TimeRange, Timestamp,
};
use bytes::Bytes;

use super::filters::{COMPARISONS, Purpose};
use super::words::{self, COUNTER};
use super::{Freedom, Generator, Kind};

const DAY_MS: i64 = 86_400_000;

/// Whether the server may stamp a cell of this write and return none that shows its time.
fn may_hide_stamp(mutations: &[Mutation]) -> bool {
    let computes =
        |it: &Mutation| matches!(it.kind, MutationKind::Increment | MutationKind::Append);
    let may_stamp = |mutation: &Mutation| match &mutation.edits[..] {
        [] => mutation.timestamp == SERVER_TIME,
        edits => computes(mutation) || edits.iter().any(|edit| edit.timestamp == SERVER_TIME),
    };
    let returns_all = matches!(mutations, [only] if computes(only) && only.edits.len() == 1);
    !returns_all && mutations.iter().any(may_stamp)
}

impl Generator {
    pub(super) fn write(&mut self, kind: Kind, row: &Bytes) -> RowWrite {
        use MutationKind::*;
        let any =
            |this: &mut Self| *this.dice.pick(&[Put, Put, Put, Delete, Delete, Increment, Append]);
        let kinds = match kind {
            Kind::Delete => vec![Delete],
            Kind::Increment => vec![Increment],
            Kind::Append => vec![Append],
            Kind::Conditional if self.dice.chance(0.8) => vec![any(self)],
            Kind::RowMutations | Kind::Conditional => {
                (0..self.dice.within(2..=3)).map(|_| any(self)).collect()
            }
            _ => vec![Put],
        };
        let mut mutations: Vec<_> = kinds.into_iter().map(|it| self.mutation(it, row)).collect();
        if self.freedom == Freedom::Simulated && may_hide_stamp(&mutations) {
            mutations.push(self.stamp_witness(row));
        }
        let condition = matches!(kind, Kind::Conditional).then(|| self.condition());
        RowWrite { mutations, condition, nonce: None }
    }

    /// Its result shows the time of the write that it is part of.
    fn stamp_witness(&self, row: &Bytes) -> Mutation {
        let (family, qualifier) = (self.schema.families[0].name.clone(), "stamp".into());
        let (timestamp, kind, value) = (SERVER_TIME, CellKind::Put, Bytes::new());
        let edits = vec![Edit { family, qualifier, timestamp, kind, value }];
        Mutation { edits, ..Mutation::new(MutationKind::Append, row.clone()) }
    }

    fn condition(&mut self) -> Condition {
        let time_range = self.time_range(0.1);
        if self.dice.chance(0.3) {
            return Condition::Filter { filter: self.filter(Purpose::Get).into(), time_range };
        }
        let (family, qualifier) = (self.family(), self.words.qualifier(&mut self.dice));
        let value = match self.dice.chance(0.25) {
            true => Bytes::new(),
            false => words::value(&mut self.dice, &qualifier),
        };
        let (comparison, comparator) = (*self.dice.pick(COMPARISONS), Comparator::Binary(value));
        Condition::Value { family, qualifier, comparison, comparator, time_range }
    }

    /// With this chance, something other than all time.
    pub(super) fn time_range(&mut self, chance: f64) -> TimeRange {
        if self.dice.chance(chance) {
            self.words.time_range(&mut self.dice)
        } else {
            TimeRange::ALL
        }
    }

    fn timestamp(&mut self) -> Timestamp {
        match self.dice.chance(self.explicit_share) {
            true => self.words.timestamp(&mut self.dice),
            false => SERVER_TIME,
        }
    }

    fn mutation(&mut self, kind: MutationKind, row: &Bytes) -> Mutation {
        let mut mutation = Mutation::new(kind, row.clone());
        if kind == MutationKind::Delete && self.dice.chance(0.15) {
            mutation.timestamp = self.timestamp();
            return mutation;
        }
        let most = if kind == MutationKind::Put { 4 } else { 2 };
        mutation.edits = (0..self.dice.magnitude(1..=most)).map(|_| self.edit(kind)).collect();
        if kind != MutationKind::Delete && self.dice.chance(0.04) {
            let is_brief = self.freedom == Freedom::Full && self.dice.chance(0.2);
            let lifetimes = if is_brief { [0; 2] } else { [DAY_MS, 50 * 365 * DAY_MS] };
            mutation.ttl_ms = Some(*self.dice.pick(&lifetimes));
        }
        if matches!(kind, MutationKind::Increment | MutationKind::Append) {
            // Left to chance, most increments of two cells would name the counter twice.
            if self.dice.chance(0.9) {
                mutation.edits.dedup_by(|a, b| a.family == b.family && a.qualifier == b.qualifier);
            }
            mutation.time_range = self.time_range(0.05);
        }
        mutation
    }

    fn edit(&mut self, of: MutationKind) -> Edit {
        use CellKind::*;
        let (family, mut qualifier) = (self.family(), self.words.qualifier(&mut self.dice));
        let (mut kind, mut timestamp) = (Put, self.timestamp());
        let mut value = words::value(&mut self.dice, &qualifier);
        match of {
            MutationKind::Put => {}
            MutationKind::Delete => {
                let kinds = [DeleteVersion, DeleteColumn, DeleteFamily, DeleteFamilyVersion];
                kind = kinds[*self.dice.pick(&[0, 0, 0, 1, 1, 1, 2, 3])];
                value = Bytes::new();
                if matches!(kind, DeleteFamily | DeleteFamilyVersion) {
                    qualifier = Bytes::new();
                } else if kind == DeleteVersion && self.dice.chance(0.3) {
                    timestamp = SERVER_TIME;
                }
            }
            MutationKind::Increment | MutationKind::Append => {
                if self.dice.chance(0.8) {
                    timestamp = SERVER_TIME;
                }
                if of == MutationKind::Increment {
                    value = words::number_bytes(&mut self.dice);
                    qualifier = if self.dice.chance(0.8) { COUNTER } else { qualifier };
                }
            }
        }
        Edit { family, qualifier, timestamp, kind, value }
    }
}
