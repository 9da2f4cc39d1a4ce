//! Streams some layers of a family into one new file. Flushes and compactions both are this.

use basaltdb_model::{KeyRange, Timestamp};
use basaltdb_runtime::buggify;
use basaltdb_runtime::task::yield_now;

use crate::families::Family;
use crate::file::{Caching, FileWriter};
use crate::layers::Reference;
use crate::merge::{Inputs, RowMerge};
use crate::rules::{Moment, Retention, Surroundings};
use crate::{Engine, Result};

/// A fraction of a millisecond's work.
const STEP_CELL_COUNT: usize = 2048;

pub(crate) struct Rewrite {
    merge: RowMerge,
    range: KeyRange,
    surroundings: Surroundings,
    retention: Retention,
    writer: FileWriter,
    /// Empty before the first row.
    row: Vec<u8>,
    qualifier: Vec<u8>,
}

impl Rewrite {
    pub async fn start(
        engine: &Engine,
        family: &Family,
        inputs: &Inputs<'_>,
        range: &KeyRange,
        surroundings: Surroundings,
    ) -> Result<Self> {
        let mut merge = RowMerge::new(inputs, range, false, Caching::Bypass);
        merge.start().await?;
        Ok(Self {
            merge,
            range: range.clone(),
            surroundings,
            retention: Retention::new(family.rules, &family.eras, surroundings),
            writer: FileWriter::new(engine, family),
            row: Vec::new(),
            qualifier: Vec::new(),
        })
    }

    /// Does a little of the work and lets other tasks run. Returns false when none is left.
    pub async fn step(&mut self) -> Result<bool> {
        for _ in 0..buggify::limit!("short rewriting steps", STEP_CELL_COUNT, 24) {
            let Some(cell) = self.merge.cells.peek() else {
                self.merge.leave_row(&self.row).await?;
                let Some(row) = self.merge.next_row() else { return Ok(false) };
                row.clone_into(&mut self.row);
                self.merge.enter_row(&self.row);
                self.retention.start_row();
                // Family markers leave the state of a column alone, so they can pass for this one.
                self.retention.start_column();
                self.qualifier.clear();
                continue;
            };
            if cell.qualifier != self.qualifier {
                cell.qualifier.clone_into(&mut self.qualifier);
                self.retention.start_column();
            }
            if self.retention.keeps(cell.header) {
                self.writer.push(&self.row, &cell);
            }
            if !self.merge.cells.try_next() {
                self.merge.cells.next().await?;
            }
            if self.writer.should_write() {
                self.writer.write().await?;
                break;
            }
        }
        yield_now().await;
        Ok(true)
    }

    /// Does the rest. The file's bytes are then durable, but its name is not.
    pub async fn finish(mut self) -> Result<Option<Reference>> {
        while self.step().await? {}
        Ok(self.writer.finish().await?.map(|file| Reference {
            bounds: self.range,
            bytes: file.length(),
            end: self.surroundings.horizon,
            cleaned: self.retention.cleaned(),
            narrowed: None,
            file,
        }))
    }
}

impl Surroundings {
    /// For an input that lies directly above the files `older`.
    pub fn above(older: &[Reference], horizon: Moment, time: Timestamp) -> Self {
        let markers = older.iter().filter_map(|older| older.file.summary.marker_timestamp);
        Self {
            horizon,
            time,
            has_older_files: !older.is_empty(),
            older_marker_timestamp: markers.max(),
        }
    }
}
