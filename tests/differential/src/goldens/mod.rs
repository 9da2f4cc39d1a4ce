//! Every difference that the seeds have found, cut down to a few steps.
//!
//! `cargo test` holds Basalt, the model and the rules to these. With `--goldens` the runner holds
//! any server to them, so what they say of HBase can be checked too.

mod cells;
mod filters;

use anyhow::{Result, ensure};
use basaltdb_client::{Put, RowWrite, Scan};
use basaltdb_model::{FamilySchema, Filter, Get, TableSchema, Timestamp};
use basaltdb_reference::{Answer, Expected, Operation, Table};

use crate::case::Case;
use crate::hbase::{Mark, Marker};
use crate::server::Server;
use crate::stamps::time_of_step;

pub struct Golden {
    pub name: &'static str,
    case: Case,
    /// To the last step.
    answer: &'static str,
    /// The last rule that marks the last marked step, and HBase's answer unless it fails, hangs
    /// or varies.
    hbase: (Option<Mark>, Option<&'static str>),
}

pub fn all() -> Vec<Golden> {
    let groups = [
        cells::old_versions,
        cells::markers_and_stamps,
        cells::writes,
        cells::raw_scans,
        cells::new_version_behavior,
        cells::new_version_settings,
        filters::rows,
        filters::columns,
        filters::values,
    ];
    groups.into_iter().flat_map(|group| group()).collect()
}

/// Each family is its name, and then settings such as `VERSIONS=2`.
fn schema(families: &[&str]) -> TableSchema {
    let family = |text: &&str| {
        let mut words = text.split(' ');
        let family = FamilySchema::new(words.next().expect("there is a name"));
        let settings = words.filter_map(|word| word.split_once('='));
        settings.fold(family, |family, (key, value)| family.with(key, value))
    };
    TableSchema::new("golden".parse().expect("the name is valid"), families.iter().map(family))
}

impl Golden {
    fn new(name: &'static str, families: &[&str]) -> Self {
        let case = Case { schema: schema(families), splits: Vec::new(), operations: Vec::new() };
        Self { name, case, answer: "", hbase: (None, None) }
    }

    fn alter(self, families: &[&str]) -> Self {
        self.then(Operation::Alter(schema(families)))
    }

    fn then(mut self, operation: Operation) -> Self {
        self.case.operations.push(operation);
        self
    }

    fn write(self, write: impl Into<RowWrite>) -> Self {
        self.then(Operation::Write(write.into()))
    }

    /// Puts `v` in family `f`.
    fn put(self, row: &'static str, qualifier: &'static str, timestamp: Timestamp) -> Self {
        self.write(Put::new(row).column_at("f", qualifier, timestamp, "v"))
    }

    fn get(self, get: impl Into<Get>) -> Self {
        self.then(Operation::Get(get.into()))
    }

    fn scan(self, scan: Scan) -> Self {
        self.then(Operation::Scan { scan: scan.into(), rows_per_call: None })
    }

    fn filter(self, filter: Filter) -> Self {
        self.scan(Scan::new().filter(filter))
    }

    fn gives(self, answer: &'static str) -> Self {
        Self { answer, hbase: (None, Some(answer)), ..self }
    }

    fn but_hbase(self, mark: Mark, answer: &'static str) -> Self {
        Self { hbase: (Some(mark), Some(answer)), ..self }
    }

    fn but_hbase_fails(self, mark: Mark) -> Self {
        Self { hbase: (Some(mark), None), ..self }
    }

    /// Checks the model's answer and the rules' mark.
    pub fn check_model(&self) -> Result<()> {
        let Case { schema, splits, operations } = &self.case;
        let (mut model, mut marker) = (Table::new(schema, splits), Marker::new(schema));
        let (mut answer, mut mark) = (String::new(), None);
        for (now, operation) in (1..).map(time_of_step).zip(operations) {
            mark = marker.mark(&mut model, operation, now).pop_last().or(mark);
            answer = match model.apply(operation, now) {
                Expected::RefusedOr(_) => Answer::Refused.to_string(),
                expected => expected.to_string(),
            };
            marker.follow(&model, operation, now);
        }
        ensure!(answer == self.answer, "the model gives {answer}, not {}", self.answer);
        ensure!(mark == self.hbase.0, "the mark is {mark:?}, not {:?}", self.hbase.0);
        Ok(())
    }

    /// Returns false for a case that is kept from HBase.
    pub async fn check(&self, server: &Server) -> Result<bool> {
        let expected = if server.is_hbase() { self.hbase.1 } else { Some(self.answer) };
        let Some(expected) = expected else { return Ok(false) };
        let (mut subject, mut answer) = (server.create(&self.case).await?, String::new());
        for (step, operation) in (1..).zip(&self.case.operations) {
            answer = subject.ask(step, operation).await?.to_string();
        }
        subject.remove().await?;
        ensure!(answer == expected, "{} gives {answer}, not {expected}", server.name());
        Ok(true)
    }
}
