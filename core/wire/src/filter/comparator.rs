//! Comparators, in both directions.

use basaltdb_model::{BitOperator, Charset, Comparator, Comparison, Regex, Result};
use bytes::Bytes;

use super::{built_in_name, nest, plugin, unwrap, wrap};
use crate::error::{excerpt, invalid, unsupported};
use crate::message::{self, BytesAndNumber};
use crate::write::{from_code, to_code};

// Each is in the order of its codes on the wire. Those of the operators begin at 1.
const COMPARISONS: [Comparison; 7] = [
    Comparison::Less,
    Comparison::LessOrEqual,
    Comparison::Equal,
    Comparison::NotEqual,
    Comparison::GreaterOrEqual,
    Comparison::Greater,
    Comparison::Never,
];
const OPERATORS: [BitOperator; 3] = [BitOperator::And, BitOperator::Or, BitOperator::Xor];
const CHARSETS: [Charset; 3] = [Charset::Utf8, Charset::Latin1, Charset::Ascii];
const JAVA_ENGINE: &str = "JAVA";

pub(crate) fn encode_comparison(comparison: Comparison) -> i32 {
    to_code(&COMPARISONS, comparison)
}

pub(crate) fn decode_comparison(code: i32) -> Result<Comparison> {
    from_code(&COMPARISONS, code, "comparison")
}

fn charset_name(charset: Charset) -> &'static str {
    match charset {
        Charset::Utf8 => "UTF-8",
        Charset::Latin1 => "ISO-8859-1",
        Charset::Ascii => "US-ASCII",
    }
}

pub(crate) fn encode_comparator(comparator: &Comparator) -> message::Plugin {
    match comparator {
        Comparator::Binary(value) => plugin("BinaryComparator", nest(wrap(value))),
        Comparator::BinaryPrefix(value) => plugin("BinaryPrefixComparator", nest(wrap(value))),
        Comparator::BinaryComponent { value, offset } => plugin(
            "BinaryComponentComparator",
            BytesAndNumber { bytes: value.clone(), number: *offset },
        ),
        Comparator::Long(number) => {
            plugin("LongComparator", nest(wrap(&Bytes::copy_from_slice(&number.to_be_bytes()))))
        }
        Comparator::BigDecimal(value) => plugin("BigDecimalComparator", nest(wrap(value))),
        Comparator::Bit { mask, operator } => {
            let number = to_code(&OPERATORS, *operator) as u32 + 1;
            plugin("BitComparator", BytesAndNumber { bytes: nest(wrap(mask)).inner, number })
        }
        Comparator::Null => plugin("NullComparator", ()),
        Comparator::Regex(Regex { pattern, flags, charset }) => {
            let (pattern, charset) = (pattern.clone(), charset_name(*charset).into());
            let state = message::Regex { pattern, flags: *flags, charset, engine: None };
            plugin("RegexStringComparator", state)
        }
        Comparator::Substring(text) => plugin("SubstringComparator", wrap(&text.clone().into())),
    }
}

pub(crate) fn decode_comparator(plugin: message::Plugin) -> Result<Comparator> {
    let state = plugin.state.clone();
    let operand = |state| unwrap(unwrap(state)?);
    Ok(match built_in_name(&plugin) {
        "BinaryComparator" => Comparator::Binary(operand(state)?),
        "BinaryPrefixComparator" => Comparator::BinaryPrefix(operand(state)?),
        "BinaryComponentComparator" => {
            let BytesAndNumber { bytes, number } = message::decode(state)?;
            Comparator::BinaryComponent { value: bytes, offset: number }
        }
        "LongComparator" => match operand(state)?.first_chunk() {
            Some(number) => Comparator::Long(i64::from_be_bytes(*number)),
            None => return invalid("the operand of a LongComparator must be 8 bytes wide"),
        },
        "BigDecimalComparator" => Comparator::BigDecimal(operand(state)?),
        "BitComparator" => {
            let BytesAndNumber { bytes, number } = message::decode(state)?;
            let operator = from_code(&OPERATORS, number.wrapping_sub(1) as i32, "bit operator")?;
            Comparator::Bit { mask: unwrap(bytes)?, operator }
        }
        "NullComparator" => Comparator::Null,
        "RegexStringComparator" => Comparator::Regex(decode_regex(message::decode(state)?)?),
        "SubstringComparator" => {
            Comparator::Substring(String::from_utf8_lossy(&unwrap(state)?).into_owned())
        }
        _ => return unsupported(format!("the comparator {}", excerpt(&plugin.class))),
    })
}

fn decode_regex(regex: message::Regex) -> Result<Regex> {
    if let Some(engine) = regex.engine.filter(|engine| engine != JAVA_ENGINE) {
        return unsupported(format!(
            "the regular expression engine {}",
            excerpt(engine.as_bytes())
        ));
    }
    let name = if regex.charset.is_empty() { charset_name(Charset::Utf8) } else { &regex.charset };
    match CHARSETS.into_iter().find(|&charset| charset_name(charset).eq_ignore_ascii_case(name)) {
        Some(charset) => Ok(Regex { pattern: regex.pattern, flags: regex.flags, charset }),
        None => unsupported(format!("regular expressions over {}", excerpt(name.as_bytes()))),
    }
}
