//! The whole data model under faults: timestamps, markers, filters, alters and compactions.
//!
//! The client is alone on its table and waits for each outcome, so the reference model gives the
//! one right answer to every call, whichever replica leads and whatever that has compacted.

use std::collections::VecDeque;

use basaltdb_client::{Client, Error, Scan};
use basaltdb_model::{TableName, TableSchema, Timestamp};
use basaltdb_reference::{Answer, CLOCK, Expected, Freedom, Generator, Operation, Settings, Table};
use basaltdb_runtime::probe;

use super::actor::{Actor, Checked, excuse};
use super::shape::name_in_round;
use crate::{Exhibit, Property, Violation};

/// How many of the last changes to its table a violation shows.
const EVIDENCE_LINES_MAX: usize = 400;

struct Subject {
    name: TableName,
    generator: Generator,
    model: Table,
    changes: VecDeque<Exhibit>,
    latest_stamp: Timestamp,
}

/// A purge point that nobody asked for would end the reach of markers that the model still has.
fn without_own_purges(schema: &TableSchema) -> TableSchema {
    let mut schema = schema.clone();
    schema.attributes.set("COMPACTION_ENABLED", false);
    schema
}

impl Actor {
    pub async fn check_cells(&mut self) -> Checked {
        for number in 0.. {
            let Some(client) = self.next_turn().await else { break };
            let name = name_in_round(format_args!("cells{number}"), self.run.round);
            let seed = self.dice.below(usize::MAX) as u64;
            let generator = Generator::new(seed, name.clone(), Freedom::Simulated);
            let (schema, splits) = (without_own_purges(generator.schema()), generator.split_keys());
            let (model, settings) = (Table::new(&schema, splits), Settings(&schema).to_string());
            let created = client.admin().create_split_table(schema, splits.to_vec()).await;
            let mut is_known = excuse(format_args!("creating {name}"), created)?.is_some();
            let changes = [self.exhibit(settings, false)].into();
            let mut subject =
                Subject { name, generator, model, changes, latest_stamp: CLOCK.start };
            // A change of unknown outcome may land at any time, so its table is left alone.
            while is_known && let Some(client) = self.next_turn().await {
                is_known = self.step_cells(&client, &mut subject).await?;
            }
        }
        Ok(())
    }

    /// Returns whether the model still stands for the table.
    async fn step_cells(&mut self, client: &Client, subject: &mut Subject) -> Checked<bool> {
        let operation = subject.generator.next().expect("there is always another");
        let started = self.elapsed();
        let (answer, refusal) = match perform(client, &subject.name, &operation).await {
            Ok(answer) => (answer, None),
            Err(Error::Refused(refusal)) => (Answer::Refused, Some(refusal)),
            Err(_) => {
                probe::reached!("modelled call never answered");
                return Ok(is_read(&operation));
            }
        };
        subject.check(self, &operation, &answer).map_err(|violation| violation.showing(refusal))?;
        note_probes(&operation, &answer);
        self.run.state.lock().modelled_answers += 1;
        // It has no nonce. An attempt that was given up may yet arrive, and purge later markers.
        let may_have_timed_out = self.elapsed() - started >= self.profile.patience.attempt;
        Ok(operation != Operation::MajorCompact || !may_have_timed_out)
    }
}

impl Subject {
    fn check(&mut self, actor: &Actor, operation: &Operation, answer: &Answer) -> Checked {
        // An answer without a stamp came at or after the latest with one. Which of the two matters
        // only to a write that deletes the versions of its own instant, and may then be refused.
        if *answer == Answer::Refused
            && self.model.clone().apply(operation, self.latest_stamp + 1).admits(answer)
        {
            return Ok(());
        }
        let now = answer.stamp().unwrap_or(self.latest_stamp);
        self.latest_stamp = self.latest_stamp.max(now);
        if matches!(operation, Operation::Scan { scan, .. } if scan.raw) {
            self.model.apply(&Operation::Flush, now);
        }
        let expected = self.model.apply(operation, now);
        // Regions also split by size, so the model cannot tell which keys are bounds already.
        if !expected.admits(answer) && !matches!(operation, Operation::Split(_)) {
            let culprit = actor.exhibit(format!("{operation} -> {answer}"), true);
            return Err(self.violation(operation, answer, &expected).exhibiting([culprit]));
        }
        if !is_read(operation) {
            if self.changes.len() == EVIDENCE_LINES_MAX {
                self.changes.pop_front();
            }
            self.changes.push_back(actor.exhibit(format!("{operation} -> {answer}"), false));
        }
        Ok(())
    }

    fn violation(&self, operation: &Operation, answer: &Answer, expected: &Expected) -> Violation {
        let summary = format!("table {} gave a wrong answer to {operation}", self.name);
        let verdict = [format!("expected {expected}"), format!("got {answer}")];
        Violation::new(Property::CellRules, summary)
            .showing(self.changes.iter().map(|change| &change.text))
            .showing(verdict)
            .exhibiting(self.changes.iter().cloned())
    }
}

fn is_read(operation: &Operation) -> bool {
    matches!(operation, Operation::Get(_) | Operation::Exists(_) | Operation::Scan { .. })
}

async fn perform(
    client: &Client,
    name: &TableName,
    operation: &Operation,
) -> Result<Answer, Error> {
    let (table, admin) = (client.table(name.clone()), client.admin());
    match operation.clone() {
        Operation::Get(get) => return table.get(get).await.map(Answer::Row),
        Operation::Exists(get) => return table.exists(get).await.map(Answer::Exists),
        Operation::Write(write) => return table.mutate_row(write).await.map(Answer::Written),
        Operation::Scan { scan, rows_per_call } => {
            let scan = rows_per_call.into_iter().fold(Scan::from(scan), Scan::rows_per_call);
            return table.scan(scan).collect().await.map(Answer::Rows);
        }
        Operation::Batch(_) => unreachable!("none is generated for a simulated cluster"),
        Operation::Flush => admin.flush_table(name).await,
        Operation::MajorCompact => admin.major_compact_table(name).await,
        Operation::Split(key) => admin.split_table(name, Some(key)).await,
        Operation::Alter(schema) => admin.modify_table(without_own_purges(&schema)).await,
        Operation::Truncate { keeps_splits } => {
            admin.disable_table(name).await?;
            match keeps_splits {
                true => admin.truncate_table_keeping_splits(name).await,
                false => admin.truncate_table(name).await,
            }
        }
    }
    .map(|()| Answer::Done)
}

fn note_probes(operation: &Operation, answer: &Answer) {
    match (operation, answer) {
        (_, Answer::Refused) => probe::reached!("model agreed: refusal"),
        (Operation::Scan { scan, .. }, _) if scan.raw => probe::reached!("model agreed: raw scan"),
        (Operation::Scan { scan, .. }, _) if scan.selection.filter.is_some() => {
            probe::reached!("model agreed: filtered scan")
        }
        (Operation::Scan { scan, .. }, _) if scan.batch.is_some() => {
            probe::reached!("model agreed: batched scan")
        }
        (Operation::Scan { scan, .. }, _) if scan.reversed => {
            probe::reached!("model agreed: reversed scan")
        }
        (Operation::Write(write), _) if write.condition.is_some() => {
            probe::reached!("model agreed: condition")
        }
        (Operation::Write(_) | Operation::Batch(_), _) => probe::reached!("model agreed: write"),
        (Operation::Get(_) | Operation::Exists(_) | Operation::Scan { .. }, _) => {
            probe::reached!("model agreed: other read")
        }
        (Operation::Flush, _) => probe::reached!("modelled table flushed"),
        (Operation::MajorCompact, _) => probe::reached!("modelled table purged"),
        (Operation::Split(_), _) => probe::reached!("modelled table split"),
        (Operation::Alter(_), _) => probe::reached!("modelled table altered"),
        (Operation::Truncate { .. }, _) => probe::reached!("modelled table truncated"),
    }
}
