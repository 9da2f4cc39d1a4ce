//! Comparators: how stored bytes stand to an operand.

use std::cmp::Ordering;

use basaltdb_model::{BitOperator, Comparator, Comparison};

use super::regex;

pub fn satisfies(ordering: Ordering, comparison: Comparison) -> bool {
    use Comparison::*;
    match ordering {
        Ordering::Less => matches!(comparison, Less | LessOrEqual | NotEqual),
        Ordering::Equal => matches!(comparison, LessOrEqual | Equal | GreaterOrEqual),
        Ordering::Greater => matches!(comparison, NotEqual | GreaterOrEqual | Greater),
    }
}

/// Whether a condition takes this operand to mean "missing or empty".
pub fn is_empty_operand(comparator: &Comparator) -> bool {
    matches!(comparator, Comparator::Binary(value) if value.is_empty())
        || *comparator == Comparator::Null
}

/// `None` if the bytes are not of the comparator's type.
pub fn compare(stored: &[u8], comparator: &Comparator) -> Option<Ordering> {
    let equal_if = |matches| if matches { Ordering::Equal } else { Ordering::Less };
    Some(match comparator {
        Comparator::Binary(operand) => stored.cmp(operand),
        Comparator::BinaryPrefix(operand) => stored[..operand.len().min(stored.len())].cmp(operand),
        Comparator::BinaryComponent { value, offset } => {
            stored.iter().skip(*offset as usize).take(value.len()).cmp(value.iter())
        }
        Comparator::Long(operand) => i64::from_be_bytes(stored.try_into().ok()?).cmp(operand),
        Comparator::BigDecimal(operand) => Decimal::read(stored)?.compare(&Decimal::read(operand)?),
        Comparator::Bit { mask, operator } => {
            let combine = |(a, b): (&u8, &u8)| match operator {
                BitOperator::And => a & b,
                BitOperator::Or => a | b,
                BitOperator::Xor => a ^ b,
            };
            let mut bytes = stored.iter().zip(mask).map(combine);
            equal_if(stored.len() == mask.len() && bytes.any(|byte| byte != 0))
        }
        Comparator::Null => Ordering::Less,
        Comparator::Regex(pattern) => equal_if(regex::is_found(pattern, stored)),
        Comparator::Substring(text) => {
            equal_if(String::from_utf8_lossy(stored).to_lowercase().contains(&text.to_lowercase()))
        }
    })
}

/// `sign` × 0.`digits` × 10^`exponent`, with no zero at either end of the digits.
struct Decimal {
    sign: i8,
    exponent: i64,
    digits: Vec<u8>,
}

impl Decimal {
    fn read(bytes: &[u8]) -> Option<Self> {
        let (scale, unscaled) = bytes.split_first_chunk()?;
        let is_negative = *unscaled.first()? >= 0x80;
        // Lowest first. The size of a negative number is its complement, plus one.
        let mut digits = Vec::new();
        for &byte in unscaled {
            multiply_add(&mut digits, 256, u32::from(if is_negative { !byte } else { byte }));
        }
        multiply_add(&mut digits, 1, u32::from(is_negative));
        let exponent = digits.len() as i64 - i64::from(i32::from_be_bytes(*scale));
        let mut digits: Vec<u8> = digits.into_iter().skip_while(|&digit| digit == 0).collect();
        digits.reverse();
        let sign = if is_negative { -1 } else { i8::from(!digits.is_empty()) };
        Some(Self { sign, exponent, digits })
    }

    fn compare(&self, other: &Self) -> Ordering {
        let by_size = (self.exponent, &self.digits).cmp(&(other.exponent, &other.digits));
        self.sign.cmp(&other.sign).then(match self.sign {
            0 => Ordering::Equal,
            1 => by_size,
            _ => by_size.reverse(),
        })
    }
}

fn multiply_add(digits: &mut Vec<u8>, factor: u32, mut carry: u32) {
    for digit in digits.iter_mut() {
        carry += u32::from(*digit) * factor;
        (*digit, carry) = ((carry % 10) as u8, carry / 10);
    }
    while carry > 0 {
        digits.push((carry % 10) as u8);
        carry /= 10;
    }
}
