//! The benchmark's rows. Keys and values are functions of a row's number, so any answer can be
//! checked without remembering what was written.

use std::fmt;

use anyhow::{Context, Result, ensure};
use basaltdb_model::{CellKind, Edit, Mutation, MutationKind, Printable, Row, SERVER_TIME};
use bytes::Bytes;

pub const FAMILY: &[u8] = b"f";
const KEY_PREFIX: &[u8; 4] = b"user";
const KEY_BYTES: usize = KEY_PREFIX.len() + 16;

/// An odd number and its inverse modulo 2^64.
const MULTIPLIER: u64 = 0x9E37_79B9_7F4A_7C15;
const INVERSE: u64 = 0xF1DE_83E1_9937_733D;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shape {
    pub rows: u64,
    pub fields: u32,
    pub field_bytes: u32,
}

impl Shape {
    /// Reads what `Display` wrote.
    pub fn parse(text: &str) -> Option<Self> {
        let (rows, rest) = text.split_once(" rows of ")?;
        let (fields, field_bytes) = rest.strip_suffix(" bytes")?.split_once(" x ")?;
        let (rows, fields) = (rows.parse().ok()?, fields.parse().ok()?);
        (rows > 0 && fields > 0).then_some(Self {
            rows,
            fields,
            field_bytes: field_bytes.parse().ok()?,
        })
    }

    pub fn row_bytes(&self) -> u64 {
        u64::from(self.fields) * u64::from(self.field_bytes)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} rows of {} x {} bytes", self.rows, self.fields, self.field_bytes)
    }
}

pub struct Dataset {
    pub shape: Shape,
    /// In the order in which a row returns them.
    qualifiers: Vec<Bytes>,
}

impl Dataset {
    pub fn new(shape: Shape) -> Self {
        let digits = (shape.fields - 1).to_string().len();
        let qualifiers = (0..shape.fields).map(|field| format!("field{field:0digits$}").into());
        Self { shape, qualifiers: qualifiers.collect() }
    }

    /// A put of some of a row's fields.
    pub fn put(&self, row: u64, fields: std::ops::Range<u32>) -> Mutation {
        let size = self.shape.field_bytes as usize;
        let mut buffer = Vec::with_capacity(KEY_BYTES + fields.len() * size + 8);
        buffer.extend_from_slice(&key(row));
        for field in fields.clone() {
            let end = buffer.len() + size;
            words(row, field)
                .take(size.div_ceil(8))
                .for_each(|word| buffer.extend_from_slice(&word));
            buffer.truncate(end);
        }
        let mut buffer = Bytes::from(buffer);
        let mut put = Mutation::new(MutationKind::Put, buffer.split_to(KEY_BYTES));
        put.edits.extend(fields.map(|field| Edit {
            family: Bytes::from_static(FAMILY),
            qualifier: self.qualifiers[field as usize].clone(),
            timestamp: SERVER_TIME,
            kind: CellKind::Put,
            value: buffer.split_to(size),
        }));
        put
    }

    /// Checks that `answer` is exactly the row with this number.
    pub fn check(&self, row: u64, answer: &Row) -> Result<()> {
        let key = key(row);
        let (name, count, expected) = (Printable(&key), answer.len(), self.qualifiers.len());
        ensure!(count == expected, "wrong answer: row {name} has {count} cells, not {expected}");
        for ((cell, qualifier), field) in answer.cells().zip(&self.qualifiers).zip(0..) {
            let is_right = cell.row == key
                && (cell.family, cell.qualifier, cell.kind) == (FAMILY, qualifier, CellKind::Put)
                && cell.value.len() == self.shape.field_bytes as usize
                && is_value_of(row, field, cell.value);
            ensure!(
                is_right,
                "wrong answer: {} of row {name} is not as written",
                Printable(qualifier)
            );
        }
        Ok(())
    }

    /// The number of the row with this key.
    pub fn row_of(&self, key: &[u8]) -> Result<u64> {
        let digits = key.strip_prefix(KEY_PREFIX).and_then(|digits| str::from_utf8(digits).ok());
        let row = digits.and_then(|digits| u64::from_str_radix(digits, 16).ok()).map(unscramble);
        row.filter(|&row| row < self.shape.rows)
            .with_context(|| format!("wrong answer: row {} was never written", Printable(key)))
    }
}

/// Rows that are close in number have keys that are far apart.
pub fn key(row: u64) -> [u8; KEY_BYTES] {
    key_at(scramble(row))
}

/// The keys that cut the rows into equal parts.
pub fn split_keys(regions: u32) -> Vec<Bytes> {
    let position = |index: u32| ((u128::from(index) << 64) / u128::from(regions)) as u64;
    (1..regions).map(|index| Bytes::copy_from_slice(&key_at(position(index)))).collect()
}

fn key_at(position: u64) -> [u8; KEY_BYTES] {
    std::array::from_fn(|index| match KEY_PREFIX.get(index) {
        Some(&letter) => letter,
        None => b"0123456789abcdef"[(position >> (4 * (KEY_BYTES - 1 - index))) as usize & 15],
    })
}

fn fold(number: u64) -> u64 {
    number ^ (number >> 32)
}

/// A permutation of all numbers that looks random.
pub fn scramble(number: u64) -> u64 {
    fold(fold(fold(number).wrapping_mul(MULTIPLIER)).wrapping_mul(MULTIPLIER))
}

fn unscramble(number: u64) -> u64 {
    fold(fold(fold(number).wrapping_mul(INVERSE)).wrapping_mul(INVERSE))
}

/// A field's value is the start of this endless, incompressible stream.
fn words(row: u64, field: u32) -> impl Iterator<Item = [u8; 8]> {
    let seed = scramble(scramble(!row).wrapping_add(field.into()));
    (0..).map(move |index| scramble(seed.wrapping_add(index)).to_le_bytes())
}

fn is_value_of(row: u64, field: u32, value: &[u8]) -> bool {
    let ((whole, rest), mut words) = (value.as_chunks::<8>(), words(row, field));
    whole.iter().zip(&mut words).all(|(found, word)| *found == word)
        && words.next().is_some_and(|word| word.starts_with(rest))
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use basaltdb_model::Cell;

    use super::*;

    const SHAPE: Shape = Shape { rows: 8000, fields: 12, field_bytes: 21 };

    fn stored(put: &Mutation) -> Row {
        let cells = put.edits.iter().map(|Edit { family, qualifier, kind, value, .. }| Cell {
            row: &put.row,
            family,
            qualifier,
            timestamp: 1,
            kind: *kind,
            value,
        });
        cells.collect()
    }

    #[test]
    fn a_row_passes_only_exactly_as_written() {
        let dataset = Dataset::new(SHAPE);
        let put = dataset.put(7, 0..12);
        assert!(put.edits.is_sorted_by_key(|edit| &edit.qualifier));
        assert_eq!(dataset.put(7, 3..4).edits, put.edits[3..4]);
        dataset.check(7, &stored(&put)).unwrap();
        assert!(dataset.check(8, &stored(&put)).is_err());
        assert!(dataset.check(7, &stored(&dataset.put(7, 0..11))).is_err());
        assert!(dataset.check(7, &Row::default()).is_err());
        for index in 0..21 {
            let (mut damaged, mut value) = (put.clone(), put.edits[11].value.to_vec());
            value[index] ^= 1;
            damaged.edits[11].value = value.into();
            assert!(dataset.check(7, &stored(&damaged)).is_err(), "byte {index}");
        }
    }

    #[test]
    fn keys_give_back_their_row_and_fill_regions_evenly_in_no_order() {
        let (dataset, splits, mut counts) = (Dataset::new(SHAPE), split_keys(8), [0; 8]);
        for row in 0..SHAPE.rows {
            assert_eq!(dataset.row_of(&key(row)).unwrap(), row);
            counts[splits.partition_point(|split| split[..] <= key(row)[..])] += 1;
        }
        assert!(counts.iter().all(|count| (900..1100).contains(count)), "{counts:?}");
        let rises = (1..SHAPE.rows).filter(|&row| key(row - 1) < key(row)).count();
        assert!((3800..4200).contains(&rises), "{rises}");
        assert!(dataset.row_of(&key(SHAPE.rows)).is_err() && dataset.row_of(b"other").is_err());
    }

    #[test]
    fn values_repeat_nothing_and_favour_no_byte() {
        let fields = (0..1000).flat_map(|row| (0..10).map(move |field| words(row, field).take(12)));
        let distinct: HashSet<_> = fields.flatten().collect();
        assert_eq!(distinct.len(), 120_000);
        let mut counts = [0; 256];
        distinct.iter().flatten().for_each(|&byte| counts[usize::from(byte)] += 1);
        assert!(counts.iter().all(|count| (3450..4050).contains(count)), "{counts:?}");
    }

    #[test]
    fn a_shape_survives_being_stored() {
        assert_eq!(Shape::parse(&SHAPE.to_string()), Some(SHAPE));
        assert_eq!(Shape::parse("0 rows of 1 x 1 bytes"), None);
    }
}
