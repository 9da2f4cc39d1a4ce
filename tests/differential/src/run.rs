//! Takes one server through one case, beside the model.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::Result;
use basaltdb_reference::{Answer, Expected, Operation, Table};

use crate::case::Case;
use crate::hbase::{Mark, Marker, Marks};
use crate::server::{Server, Subject};
use crate::stamps::time_of_step;

#[derive(Debug, Default)]
pub struct Tally {
    pub operation_count: u64,
    /// Splits that HBase refused. Each came to a flush.
    pub refused_split_count: u64,

    /// An operation counts under every rule that it meets, and once in each of the sums below.
    pub marks: BTreeMap<Mark, Marked>,
    pub guarantee_4: Marked,
    pub defects: Marked,
    pub all: Marked,
}

/// The operations that a rule marked.
#[derive(Debug, Clone, Copy, Default)]
pub struct Marked {
    pub count: u64,
    pub sent_count: u64,
    /// Of those that were sent.
    pub differed_count: u64,
}

impl Marked {
    pub fn add(&mut self, other: &Self) {
        self.count += other.count;
        self.sent_count += other.sent_count;
        self.differed_count += other.differed_count;
    }
}

impl Tally {
    pub fn add(&mut self, other: &Self) {
        self.operation_count += other.operation_count;
        self.refused_split_count += other.refused_split_count;
        other.marks.iter().for_each(|(&mark, it)| self.marks.entry(mark).or_default().add(it));
        self.guarantee_4.add(&other.guarantee_4);
        self.defects.add(&other.defects);
        self.all.add(&other.all);
    }

    fn count(&mut self, marks: &Marks, is_sent: bool, agrees: bool) {
        let (sent_count, differed_count) = (is_sent.into(), (is_sent && !agrees).into());
        let one = Marked { count: 1, sent_count, differed_count };
        marks.iter().for_each(|&mark| self.marks.entry(mark).or_default().add(&one));
        if marks.iter().any(|mark| mark.is_guarantee_4()) {
            self.guarantee_4.add(&one);
        }
        if marks.iter().any(|mark| !mark.is_guarantee_4()) {
            self.defects.add(&one);
        }
        self.all.add(&one);
    }
}

#[derive(Debug)]
pub struct Difference {
    /// Counted from 1.
    pub step: usize,
    pub expected: Expected,
    pub answer: Result<Answer>,
}

impl fmt::Display for Difference {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let (Expected::Exactly(Answer::Rows(expected)), Ok(Answer::Rows(given))) =
            (&self.expected, &self.answer)
        {
            let same_count = expected.iter().zip(given).take_while(|(a, b)| a == b).count();
            let [expected, given] = [expected, given]
                .map(|rows| Answer::Rows(rows.iter().skip(same_count).take(2).cloned().collect()));
            return writeln!(
                formatter,
                "  after {same_count} equal rows\n  model:  {expected}\n  server: {given}"
            );
        }
        writeln!(formatter, "  model:  {}", self.expected)?;
        match &self.answer {
            Ok(answer) => writeln!(formatter, "  server: {answer}"),
            Err(error) => writeln!(formatter, "  server failed: {error:#}"),
        }
    }
}

/// Stops at the first difference that no rule marks. Rules apply to HBase alone.
pub async fn run(server: &Server, case: &Case) -> Result<(Tally, Option<Difference>)> {
    let mut subject = server.create(case).await?;
    let mut tally = Tally::default();
    let marker = server.is_hbase().then(|| Marker::new(&case.schema));
    let difference = compare(&mut subject, case, marker, &mut tally).await;
    // After a difference, the table may be in no state to be removed.
    if let (Err(error), None) = (subject.remove().await, &difference) {
        return Err(error.context(format!("cannot remove a table from {}", server.name())));
    }
    Ok((tally, difference))
}

async fn compare(
    subject: &mut Subject,
    case: &Case,
    mut marker: Option<Marker>,
    tally: &mut Tally,
) -> Option<Difference> {
    let mut model = Table::new(&case.schema, &case.splits);
    for (step, mut operation) in (1..).zip(&case.operations) {
        let now = time_of_step(step);
        let marks = marker.as_ref().map(|marker| marker.mark(&mut model, operation, now));
        let marks = marks.unwrap_or_default();
        if !marks.is_empty() && matches!(operation, Operation::MajorCompact | Operation::Split(_)) {
            // It is withheld from the model too, which then stays comparable.
            operation = &Operation::Flush;
            if let Err(error) = subject.ask(step, operation).await {
                return Some(Difference {
                    step,
                    expected: Expected::Exactly(Answer::Done),
                    answer: Err(error),
                });
            }
        }
        let rows: Vec<_> = operation.writes().map(|write| write.mutations[0].row.clone()).collect();
        let lengths: Vec<_> = rows.iter().map(|row| model.journal(row).len()).collect();
        let is_sent = marks.iter().all(|mark| rows.is_empty() && !mark.is_withheld());
        let mut answer =
            if is_sent { subject.ask(step, operation).await } else { Ok(Answer::Done) };
        if marker.is_some()
            && matches!((operation, &answer), (Operation::Split(_), Ok(Answer::Refused)))
        {
            // A daughter cannot split until a chore has cleared away its parent's files.
            tally.refused_split_count += 1;
            (operation, answer) = (&Operation::Flush, Ok(Answer::Done));
        }
        let expected = model.apply(operation, now);
        tally.operation_count += 1;
        if let Some(marker) = &mut marker {
            marker.follow(&model, operation, now);
        }
        let agrees = answer.as_ref().is_ok_and(|answer| expected.admits(answer));
        match marks.is_empty() {
            false => tally.count(&marks, is_sent, agrees),
            true if agrees => continue,
            true => return Some(Difference { step, expected, answer }),
        }
        for (row, length) in rows.iter().zip(lengths) {
            if let Err(error) = subject.stand_in(step, row, &model.journal(row)[length..]).await {
                return Some(Difference { step, expected, answer: Err(error) });
            }
        }
    }
    None
}
