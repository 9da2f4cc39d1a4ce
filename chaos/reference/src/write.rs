//! Mutations and conditions.

use std::collections::BTreeMap;

use basaltdb_model::{
    CellKind, Comparison, Condition, Edit, Mutation, MutationKind, RowWrite, SERVER_TIME,
    Selection, TimeRange, Timestamp, WriteOutcome,
};
use bytes::Bytes;

use crate::filter::{compare, is_empty_operand, satisfies};
use crate::read::to_row;
use crate::table::Refused;
use crate::{Table, Written};

impl Table {
    /// Applies the mutations in order, each seeing those before it, or else none of them.
    pub(crate) fn write(&mut self, write: &RowWrite) -> Result<WriteOutcome, Refused> {
        let row = &write.mutations.first().ok_or(Refused)?.row;
        for mutation in &write.mutations {
            let lacks_edits = mutation.edits.is_empty() && mutation.kind != MutationKind::Delete;
            if row.is_empty() || mutation.row != row || lacks_edits {
                return Err(Refused);
            }
            mutation.edits.iter().try_for_each(|edit| self.require_family(&edit.family))?;
        }
        self.advance(row);
        let mut put_time = self.now;
        if let Some(condition) = &write.condition {
            let (holds, checked) = self.check(row, condition)?;
            if !holds {
                return Ok(WriteOutcome::default());
            }
            put_time = put_time.max(checked.unwrap_or(0));
        }
        let before = self.rows.get(row).cloned().unwrap_or_default();
        let mut computed = BTreeMap::new();
        for mutation in &write.mutations {
            let Ok(cells) = self.evaluate(mutation, put_time) else {
                self.rows.insert(row.clone(), before);
                return Err(Refused);
            };
            if matches!(mutation.kind, MutationKind::Increment | MutationKind::Append) {
                let column = |cell: &Written| (cell.family.clone(), cell.qualifier.clone());
                computed.extend(cells.iter().map(|cell| (column(cell), cell.clone())));
            }
            self.store(row, cells);
        }
        Ok(WriteOutcome { applied: true, cells: to_row(row, computed.values()) })
    }

    /// Whether a condition holds, and the timestamp of the cell that it looked at.
    fn check(
        &mut self,
        row: &Bytes,
        condition: &Condition,
    ) -> Result<(bool, Option<Timestamp>), Refused> {
        match condition {
            Condition::Filter { filter, time_range } => {
                let (filter, time_range) = (Some(filter.clone()), *time_range);
                let selection = Selection {
                    filter,
                    time_range,
                    families_on_demand: false,
                    ..Selection::default()
                };
                let first = self.find_first(row, &selection)?;
                Ok((first.is_some(), first))
            }
            Condition::Value { family, qualifier, comparison, comparator, time_range } => {
                self.require_family(family)?;
                let stored = self.visible(row, family, qualifier, *time_range).next();
                let holds = if is_empty_operand(comparator) {
                    let has_value = stored.is_some_and(|cell| !cell.value.is_empty());
                    has_value == (*comparison == Comparison::NotEqual)
                } else {
                    // A condition reads from its operand to the cell, unlike a filter.
                    let ordering = stored.map(|it| compare(&it.value, comparator).ok_or(Refused));
                    let ordering = ordering.transpose()?;
                    ordering.is_some_and(|ordering| satisfies(ordering.reverse(), *comparison))
                };
                Ok((holds, stored.map(|cell| cell.timestamp)))
            }
        }
    }

    /// The cells that a mutation stands for.
    fn evaluate(&self, mutation: &Mutation, put_time: Timestamp) -> Result<Vec<Written>, Refused> {
        let edits = mutation.edits.iter();
        match mutation.kind {
            MutationKind::Put => {
                Ok(edits.map(|edit| stamp(edit, mutation.ttl_ms, put_time)).collect())
            }
            MutationKind::Delete => Ok(self.markers(mutation)),
            MutationKind::Increment | MutationKind::Append => {
                edits.map(|edit| self.compute(mutation, edit)).collect()
            }
        }
    }

    fn markers(&self, delete: &Mutation) -> Vec<Written> {
        let whole_family = |family: &Bytes| Edit {
            family: family.clone(),
            qualifier: Bytes::new(),
            timestamp: delete.timestamp,
            kind: CellKind::DeleteFamily,
            value: Bytes::new(),
        };
        if delete.edits.is_empty() {
            let families = self.families.keys();
            return families.map(|name| stamp(&whole_family(name), None, self.now)).collect();
        }
        let marker = |(index, edit): (usize, &Edit)| {
            // The nth request for a column's newest version means its nth newest.
            let rank = delete.edits[..index].iter().filter(|&other| other == edit).count();
            let newest = self.visible(&delete.row, &edit.family, &edit.qualifier, TimeRange::ALL);
            let target = newest.filter(|_| edit.kind == CellKind::DeleteVersion).nth(rank);
            stamp(edit, None, target.map_or(self.now, |cell| cell.timestamp))
        };
        delete.edits.iter().enumerate().map(marker).collect()
    }

    fn compute(&self, mutation: &Mutation, edit: &Edit) -> Result<Written, Refused> {
        let fresh = stamp(edit, mutation.ttl_ms, self.now);
        let mut versions =
            self.visible(&mutation.row, &edit.family, &edit.qualifier, mutation.time_range);
        let Some(old) = versions.next() else { return Ok(fresh) };
        let number = |bytes: &[u8]| bytes.try_into().map(i64::from_be_bytes).map_err(|_| Refused);
        let value = match mutation.kind {
            MutationKind::Append => [&old.value[..], &edit.value].concat(),
            _ => number(&old.value)?.wrapping_add(number(&edit.value)?).to_be_bytes().to_vec(),
        };
        Ok(Written {
            timestamp: self.now.max(old.timestamp),
            is_server_stamped: true,
            value: value.into(),
            ttl_ms: mutation.ttl_ms.or(old.ttl_ms),
            ..fresh
        })
    }

    fn store(&mut self, row: &Bytes, cells: Vec<Written>) {
        let stored = self.rows.entry(row.clone()).or_default();
        for mut cell in cells {
            self.arrival_count += 1;
            cell.arrival = self.arrival_count;
            let rules = &self.families[&cell.family];
            let family = stored.families.entry(cell.family.clone()).or_default();
            family.advance(self.now, rules);
            family.add(&cell, rules);
            stored.journal.push(cell);
        }
        for (name, family) in &mut stored.families {
            family.settle(&self.families[name]);
        }
    }
}

fn stamp(edit: &Edit, ttl_ms: Option<i64>, server_time: Timestamp) -> Written {
    let Edit { family, qualifier, timestamp, kind, value } = edit.clone();
    let is_server_stamped = timestamp == SERVER_TIME;
    let timestamp = if is_server_stamped { server_time } else { timestamp };
    Written { family, qualifier, timestamp, kind, value, ttl_ms, is_server_stamped, arrival: 0 }
}
