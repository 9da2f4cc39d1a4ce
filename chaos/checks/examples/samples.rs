//! Prints generated row histories with our verdicts, for `tests/porcupine`.

use std::io::{self, BufWriter};

use basaltdb_checks::{generated_samples, write_samples};

const SEED_COUNT: u64 = 2000;

fn main() -> io::Result<()> {
    write_samples((0..SEED_COUNT).flat_map(generated_samples), &mut BufWriter::new(io::stdout()))
}
