//! One table and all that is done to it.

use std::fmt;

use basaltdb_model::{Printable, TableSchema};
use basaltdb_reference::{Freedom, Generator, Operation, Settings};
use bytes::Bytes;

#[derive(Debug, Clone)]
pub struct Case {
    /// Its name is ignored: each run makes a table of its own.
    pub schema: TableSchema,
    pub splits: Vec<Bytes>,
    pub operations: Vec<Operation>,
}

impl Case {
    /// A shorter case is the beginning of a longer one with the same seed.
    pub fn from_seed(seed: u64, length: usize) -> Self {
        let name = "differential".parse().expect("the name is valid");
        let generator = Generator::new(seed, name, Freedom::Full);
        let (schema, splits) = (generator.schema().clone(), generator.split_keys().to_vec());
        Self { schema, splits, operations: generator.take(length).collect() }
    }
}

impl fmt::Display for Case {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let splits: Vec<_> = self.splits.iter().map(|key| Printable(key)).collect();
        writeln!(formatter, "  create {} splits {splits:?}", Settings(&self.schema))?;
        let mut numbered = (1..).zip(&self.operations);
        numbered.try_for_each(|(step, operation)| writeln!(formatter, "  {step}. {operation}"))
    }
}
