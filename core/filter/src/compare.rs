//! Comparators, ready to be set against stored bytes.

use std::cmp::Ordering;

use basaltdb_model::limits::DECIMAL_BYTES_MAX;
use basaltdb_model::{BitOperator, Comparator, Comparison, Error, Predicate, Result};
use bytes::Bytes;
use num_bigint::BigInt;

use crate::regex::Searcher;
use crate::work::{Allowance, Work};

enum Operand {
    /// Set against the stored bytes from `offset` on, up to `length_max` of them.
    Bytes {
        value: Bytes,
        offset: usize,
        length_max: usize,
    },
    Long(i64),
    Decimal(Decimal),
    Bit {
        mask: Bytes,
        operator: BitOperator,
    },
    Null,
    Regex(Box<Searcher>),
    LowerCase(String),
}

impl Operand {
    fn new(comparator: &Comparator, allowance: &mut Allowance) -> Result<Self> {
        let bytes = |value: &Bytes, offset, length_max| Self::Bytes {
            value: value.clone(),
            offset,
            length_max,
        };
        Ok(match comparator {
            Comparator::Binary(value) => bytes(value, 0, usize::MAX),
            Comparator::BinaryPrefix(value) => bytes(value, 0, value.len()),
            Comparator::BinaryComponent { value, offset } => {
                bytes(value, *offset as usize, value.len())
            }
            Comparator::Long(number) => Self::Long(*number),
            Comparator::BigDecimal(value) => Self::Decimal(Decimal::decode(value)?),
            Comparator::Bit { mask, operator } => {
                Self::Bit { mask: mask.clone(), operator: *operator }
            }
            Comparator::Null => Self::Null,
            Comparator::Regex(regex) => Self::Regex(Box::new(Searcher::new(regex, allowance)?)),
            Comparator::Substring(text) => Self::LowerCase(text.to_lowercase()),
        })
    }

    /// How `stored` stands to the operand.
    fn order(&mut self, stored: &[u8], work: &mut Work) -> Result<Ordering> {
        let if_matches = |matches| if matches { Ordering::Equal } else { Ordering::Less };
        Ok(match self {
            Self::Bytes { value, offset, length_max } => {
                let part = stored.get(*offset..).unwrap_or_default();
                part[..part.len().min(*length_max)].cmp(value)
            }
            Self::Long(number) => {
                let stored = stored.try_into().map_err(|_| unreadable("LongComparator", stored))?;
                i64::from_be_bytes(stored).cmp(number)
            }
            Self::Decimal(number) => Decimal::decode(stored)?.order(number, work)?,
            Self::Bit { mask, operator } => {
                let leaves_a_bit = |(mask, stored): (&u8, &u8)| match operator {
                    BitOperator::And => mask & stored != 0,
                    BitOperator::Or => mask | stored != 0,
                    BitOperator::Xor => mask != stored,
                };
                if_matches(mask.len() == stored.len() && mask.iter().zip(stored).any(leaves_a_bit))
            }
            Self::Null => Ordering::Less,
            Self::Regex(searcher) => if_matches(searcher.finds(stored, work)?),
            Self::LowerCase(text) => {
                work.spend(stored.len() / 4)?;
                if_matches(String::from_utf8_lossy(stored).to_lowercase().contains(&text[..]))
            }
        })
    }
}

fn unreadable(comparator: &str, stored: &[u8]) -> Error {
    Error::InvalidArgument(format!("a {comparator} cannot read a value of {} bytes", stored.len()))
}

/// The number `unscaled` × 10^-`scale`.
struct Decimal {
    unscaled: BigInt,
    scale: i32,
}

impl Decimal {
    fn decode(bytes: &[u8]) -> Result<Self> {
        match bytes.split_first_chunk() {
            Some((scale, rest)) if !rest.is_empty() && bytes.len() <= DECIMAL_BYTES_MAX => {
                let unscaled = BigInt::from_signed_bytes_be(rest);
                Ok(Self { unscaled, scale: i32::from_be_bytes(*scale) })
            }
            _ => Err(unreadable("BigDecimalComparator", bytes)),
        }
    }

    fn order(&self, other: &Self, work: &mut Work) -> Result<Ordering> {
        if self.scale > other.scale {
            return other.order(self, work).map(Ordering::reverse);
        }
        // With more digits than the other has bits, further ones cannot change the answer.
        let shift = u64::from(self.scale.abs_diff(other.scale)).min(other.unscaled.bits()) as u32;
        work.spend(shift as usize)?;
        Ok((&self.unscaled * BigInt::from(10).pow(shift)).cmp(&other.unscaled))
    }
}

/// A filter's predicate.
pub(crate) struct Test {
    comparison: Comparison,
    operand: Operand,
}

impl Test {
    pub fn new(
        Predicate { comparison, comparator }: &Predicate,
        allowance: &mut Allowance,
    ) -> Result<Self> {
        Ok(Self { comparison: *comparison, operand: Operand::new(comparator, allowance)? })
    }

    pub fn passes(&mut self, stored: &[u8], work: &mut Work) -> Result<bool> {
        Ok(self.comparison != Comparison::Never
            && self.comparison.accepts(self.operand.order(stored, work)?))
    }
}

/// Judges a [`Condition::Value`](basaltdb_model::Condition::Value) by its column's newest value.
pub fn value_condition_holds(
    comparator: &Comparator,
    comparison: Comparison,
    stored: Option<&[u8]>,
) -> Result<bool> {
    if comparator.byte_count() == 0 {
        return Ok(stored.is_none_or(<[u8]>::is_empty) != (comparison == Comparison::NotEqual));
    }
    let mut operand = Operand::new(comparator, &mut Allowance::default())?;
    let Some(stored) = stored else { return Ok(false) };
    Ok(comparison.accepts(operand.order(stored, &mut Work::default())?.reverse()))
}
