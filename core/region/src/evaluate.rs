//! Turns a client's write into the cells that it stands for. It changes nothing.

use std::collections::HashMap;

use basaltdb_filter::value_condition_holds;
use basaltdb_model::limits::COMPUTED_BYTES_MAX;
use basaltdb_model::{
    Cell, CellKind, Condition, Edit, Error, Get, Mutation, MutationKind, Nonce, Result, RowWrite,
    SERVER_TIME, Selection, TableSchema, TimeRange, Timestamp, WriteOutcome, codec,
};
use basaltdb_store::{Latest, NewCell, View, WriteEncoder};
use bytes::Bytes;

use crate::nonces::{NONCE_FAMILY, StoredOutcome, nonce_qualifier};
use crate::region::storage_error;

/// Whether what `write` does depends on what is stored.
pub fn needs_read(write: &RowWrite) -> bool {
    let reads = |mutation: &Mutation| match mutation.kind {
        MutationKind::Put => false,
        MutationKind::Delete => mutation.edits.iter().any(deletes_newest),
        MutationKind::Increment | MutationKind::Append => true,
    };
    write.condition.is_some()
        || matches!(write.nonce, Some(Nonce::Random { .. }))
        || write.mutations.iter().any(reads)
}

fn deletes_newest(edit: &Edit) -> bool {
    edit.kind == CellKind::DeleteVersion && edit.timestamp == SERVER_TIME
}

/// The cell for an edit, stamped `now` unless the client chose a timestamp.
fn new_cell(edit: &Edit, ttl_ms: Option<i64>, now: Timestamp) -> NewCell<'_> {
    let server_stamped = edit.timestamp == SERVER_TIME;
    NewCell {
        family: &edit.family,
        qualifier: &edit.qualifier,
        timestamp: if server_stamped { now } else { edit.timestamp },
        kind: edit.kind,
        server_stamped,
        ttl_ms: ttl_ms.filter(|_| edit.kind == CellKind::Put),
        value: if edit.kind == CellKind::Put { &edit.value } else { &[] },
    }
}

/// Encodes a put or a delete, leaving out any edit that deletes "the newest version".
pub fn encode_blind(
    mutation: &Mutation,
    schema: &TableSchema,
    now: Timestamp,
    encoder: &mut WriteEncoder<'_>,
) {
    if mutation.edits.is_empty() {
        for family in &schema.families {
            let (qualifier, value, kind) = (Bytes::new(), Bytes::new(), CellKind::DeleteFamily);
            let edit = Edit {
                family: family.name.clone(),
                qualifier,
                timestamp: mutation.timestamp,
                kind,
                value,
            };
            encoder.push(new_cell(&edit, None, now));
        }
    }
    for edit in mutation.edits.iter().filter(|edit| !deletes_newest(edit)) {
        encoder.push(new_cell(edit, mutation.ttl_ms, now));
    }
}

/// What a write that had to read comes to.
pub struct Evaluated {
    /// The store's writes, numbered on from the sequence given. With none, nothing need be logged.
    pub writes: Vec<Bytes>,
    pub outcome: WriteOutcome,
    /// Of every cell computed, be it in the outcome or not.
    pub computed_bytes: usize,
}

pub struct Evaluation<'a> {
    schema: &'a TableSchema,
    /// Has the row's pending writes, and takes `writes` when a read needs them.
    view: &'a mut View,
    writes: Vec<Bytes>,
    writes_in_view: usize,
    /// The last sequence number used.
    sequence: u64,
    /// The region's time.
    now: Timestamp,
    computed_bytes: usize,
}

/// A cell that an increment or append wrote.
struct Computed {
    edit: Edit,
    timestamp: Timestamp,
}

impl<'a> Evaluation<'a> {
    /// `view` may be left with some of the evaluation's writes, even if that fails.
    pub fn new(schema: &'a TableSchema, view: &'a mut View, sequence: u64, now: Timestamp) -> Self {
        Self {
            schema,
            view,
            writes: Vec::new(),
            writes_in_view: 0,
            sequence,
            now,
            computed_bytes: 0,
        }
    }

    pub async fn run(mut self, write: &RowWrite) -> Result<Evaluated> {
        let row = write.row();
        let nonce = match write.nonce {
            Some(Nonce::Random { group, nonce }) => Some(nonce_qualifier(group, nonce)),
            _ => None,
        };
        if let Some(qualifier) = &nonce
            && let Some(first) = self.latest(row, NONCE_FAMILY, qualifier, TimeRange::ALL).await?
        {
            basaltdb_runtime::probe::reached!("retry with a random nonce answered");
            let stored: StoredOutcome =
                codec::decode(&first.value).map_err(|error| Error::Storage(error.to_string()))?;
            return Ok(Evaluated {
                writes: Vec::new(),
                outcome: stored.restore()?,
                computed_bytes: 0,
            });
        }

        let (mut applied, mut put_time) = (true, self.now);
        if let Some(condition) = &write.condition {
            let seen;
            (applied, seen) = self.check(row, condition).await?;
            put_time = seen.map_or(put_time, |seen| seen.max(put_time));
        }
        let mut computed = Vec::new();
        for mutation in write.mutations.iter().filter(|_| applied) {
            self.mutate(mutation, put_time, &mut computed).await?;
        }
        let outcome = WriteOutcome { applied, cells: result_cells(row, computed) };

        if let Some(qualifier) = &nonce {
            let (value, timestamp) = (&codec::encode(&StoredOutcome::from(&outcome)), self.now);
            let (family, kind) = (NONCE_FAMILY, CellKind::Put);
            let cell = NewCell {
                family,
                qualifier,
                timestamp,
                kind,
                server_stamped: true,
                ttl_ms: None,
                value,
            };
            self.add_write(row, |encoder| encoder.push(cell));
        }
        Ok(Evaluated { writes: self.writes, outcome, computed_bytes: self.computed_bytes })
    }

    /// Whether the condition holds, and the timestamp of the first cell that it saw.
    async fn check(
        &mut self,
        row: &[u8],
        condition: &Condition,
    ) -> Result<(bool, Option<Timestamp>)> {
        match condition {
            Condition::Value { family, qualifier, comparison, comparator, time_range } => {
                let stored = self.latest(row, family, qualifier, *time_range).await?;
                let value = stored.as_ref().map(|stored| &stored.value[..]);
                let holds = value_condition_holds(comparator, *comparison, value)?;
                Ok((holds, stored.map(|stored| stored.timestamp)))
            }
            Condition::Filter { filter, time_range } => {
                let (filter, time_range) = (Some(filter.clone()), *time_range);
                let selection = Selection {
                    filter,
                    time_range,
                    families_on_demand: false,
                    ..Selection::default()
                };
                let passed = Box::pin(self.future_view().get_first(row, &selection)).await;
                let first = passed.map_err(storage_error)?.cells().next().map(|it| it.timestamp);
                Ok((first.is_some(), first))
            }
        }
    }

    /// The row as it will be when everything evaluated so far has been applied.
    fn future_view(&mut self) -> &View {
        self.view.add_pending(&self.writes[self.writes_in_view..], self.now);
        self.writes_in_view = self.writes.len();
        self.view
    }

    async fn latest(
        &mut self,
        row: &[u8],
        family: &[u8],
        qualifier: &[u8],
        range: TimeRange,
    ) -> Result<Option<Latest>> {
        self.future_view().latest(row, family, qualifier, range).await.map_err(storage_error)
    }

    fn add_write(&mut self, row: &[u8], fill: impl FnOnce(&mut WriteEncoder<'_>)) {
        self.sequence += 1;
        let mut output = Vec::new();
        let mut encoder = WriteEncoder::new(&mut output, row, self.sequence, self.now);
        fill(&mut encoder);
        encoder.finish();
        self.writes.push(output.into());
    }

    async fn mutate(
        &mut self,
        mutation: &Mutation,
        put_time: Timestamp,
        computed: &mut Vec<Computed>,
    ) -> Result<()> {
        let (schema, now) = (self.schema, self.now);
        match mutation.kind {
            MutationKind::Put => self.add_write(&mutation.row, |encoder| {
                encode_blind(mutation, schema, put_time, encoder)
            }),
            MutationKind::Delete => {
                let newest = self.find_newest_versions(mutation).await?;
                self.add_write(&mutation.row, |encoder| {
                    encode_blind(mutation, schema, now, encoder);
                    newest.into_iter().for_each(|(edit, timestamp)| {
                        encoder.push(new_cell(edit, None, timestamp))
                    });
                });
            }
            MutationKind::Increment | MutationKind::Append => {
                self.compute(mutation, computed).await?
            }
        }
        Ok(())
    }

    /// The version that each "newest version" delete means. Asked n times, a column gives its n newest.
    async fn find_newest_versions<'m>(
        &mut self,
        mutation: &'m Mutation,
    ) -> Result<Vec<(&'m Edit, Timestamp)>> {
        let (mut asked, mut found) = (HashMap::<_, u32>::new(), Vec::new());
        for edit in mutation.edits.iter().filter(|edit| deletes_newest(edit)) {
            let versions = *asked
                .entry((&edit.family, &edit.qualifier))
                .and_modify(|count| *count += 1)
                .or_insert(1);
            let columns = [(edit.family.clone(), [edit.qualifier.clone()].into())].into();
            let get = Get {
                row: mutation.row.clone(),
                selection: Selection { columns, versions, ..Selection::default() },
            };
            let row =
                self.future_view().get(&get.row, &get.selection).await.map_err(storage_error)?;
            found.push((
                edit,
                row.cells().nth(versions as usize - 1).map_or(self.now, |cell| cell.timestamp),
            ));
        }
        Ok(found)
    }

    async fn compute(&mut self, mutation: &Mutation, computed: &mut Vec<Computed>) -> Result<()> {
        let mut cells = Vec::with_capacity(mutation.edits.len());
        for edit in &mutation.edits {
            let old = self
                .latest(&mutation.row, &edit.family, &edit.qualifier, mutation.time_range)
                .await?;
            let (mut edit, mut ttl_ms, mut now) = (edit.clone(), mutation.ttl_ms, self.now);
            if let Some(old) = old {
                edit.value = match mutation.kind {
                    MutationKind::Increment => add(&old.value, &edit.value)?,
                    _ => [old.value, edit.value].concat().into(),
                };
                edit.validate_size(&mutation.row)?;
                // Never `+ 1`: the sequence breaks the tie, so a hot counter stays on the clock.
                (edit.timestamp, now, ttl_ms) =
                    (SERVER_TIME, now.max(old.timestamp), ttl_ms.or(old.ttl_ms));
            }
            self.computed_bytes += mutation.row.len() + edit.byte_count();
            if self.computed_bytes > COMPUTED_BYTES_MAX {
                return Err(Error::InvalidArgument(format!(
                    "the cells that this write appends to or increments exceed the limit of \
                     {COMPUTED_BYTES_MAX} bytes; send it as several writes"
                )));
            }
            cells.push((edit, ttl_ms, now));
        }
        self.add_write(&mutation.row, |encoder| {
            cells
                .iter()
                .for_each(|(edit, ttl_ms, now)| encoder.push(new_cell(edit, *ttl_ms, *now)));
        });
        computed.extend(cells.into_iter().map(|(edit, _, now)| {
            let timestamp = new_cell(&edit, None, now).timestamp;
            Computed { edit, timestamp }
        }));
        Ok(())
    }
}

fn add(stored: &[u8], amount: &[u8]) -> Result<Bytes> {
    let number = |bytes: &[u8]| {
        let not_long = |_| {
            Error::InvalidArgument(format!("Field is not a long, it's {} bytes wide", bytes.len()))
        };
        bytes.try_into().map(i64::from_be_bytes).map_err(not_long)
    };
    Ok(Bytes::copy_from_slice(&number(stored)?.wrapping_add(number(amount)?).to_be_bytes()))
}

/// The last value computed for each column, in the order of a row.
fn result_cells(row: &[u8], mut computed: Vec<Computed>) -> basaltdb_model::Row {
    fn column(computed: &Computed) -> (&Bytes, &Bytes) {
        (&computed.edit.family, &computed.edit.qualifier)
    }
    computed.reverse();
    computed.sort_by(|a, b| column(a).cmp(&column(b)));
    computed.dedup_by(|a, b| column(a) == column(b));
    let cells = computed.iter().map(|Computed { edit, timestamp }| {
        let Edit { family, qualifier, value, .. } = edit;
        Cell { row, family, qualifier, timestamp: *timestamp, kind: CellKind::Put, value }
    });
    cells.collect()
}
