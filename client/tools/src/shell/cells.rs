//! Prints cells as HBase's shell does.

use std::collections::BTreeMap;

use basaltdb_model::{Cell, CellKind, Printable, Row, Timestamp};
use bytes::Bytes;
use jiff::tz::TimeZone;

use super::console::{Console, cut};
use super::failure::{Failure, Result};
use super::value::Value;

/// The Gregorian calendar repeats after this long, weekdays included.
const FOUR_CENTURIES_MS: i64 = 146_097 * 86_400_000;

/// A way to show bytes, named after the method of HBase's `Bytes` class.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Converter {
    #[default]
    StringBinary,
    String,
    Hex,
    Boolean,
    Short,
    Int,
    Long,
    Double,
}

impl Converter {
    pub const BY_NAME: [(&str, Self); 8] = [
        ("toStringBinary", Self::StringBinary),
        ("toString", Self::String),
        ("toHex", Self::Hex),
        ("toBoolean", Self::Boolean),
        ("toShort", Self::Short),
        ("toInt", Self::Int),
        ("toLong", Self::Long),
        ("toDouble", Self::Double),
    ];

    pub fn convert(self, bytes: &[u8]) -> Result<String> {
        Ok(match self {
            Self::StringBinary => Printable(bytes).to_string(),
            Self::String => String::from_utf8_lossy(bytes).into_owned(),
            Self::Hex => bytes.iter().map(|byte| format!("{byte:02x}")).collect(),
            Self::Boolean => (leading(bytes)? != [0]).to_string(),
            Self::Short => i16::from_be_bytes(leading(bytes)?).to_string(),
            Self::Int => i32::from_be_bytes(leading(bytes)?).to_string(),
            Self::Long => i64::from_be_bytes(leading(bytes)?).to_string(),
            Self::Double => Value::Float(f64::from_be_bytes(leading(bytes)?)).to_string(),
        })
    }
}

/// As in HBase, a number is read from the front of a longer value.
fn leading<const N: usize>(bytes: &[u8]) -> Result<[u8; N]> {
    let too_short = || Failure::new(format!("Wrong length: {}, expected {N}", bytes.len()));
    bytes.first_chunk().copied().ok_or_else(too_short)
}

/// How a get or scan was asked to show its cells.
#[derive(Debug, Default, PartialEq)]
pub struct CellFormat {
    /// For keys, column names and values.
    pub converter: Converter,
    /// For the values of single columns, by family and qualifier.
    pub columns: BTreeMap<(Bytes, Bytes), Converter>,
    /// The characters shown of each cell, counted from `timestamp=`.
    pub length_max: Option<usize>,
}

impl CellFormat {
    pub fn print_got(&self, row: &Row, zone: &TimeZone, console: &mut Console) -> Result<()> {
        for cell in row.cells() {
            console.row(&self.column(&cell)?, &self.contents(&cell, zone)?)?;
        }
        Ok(())
    }

    pub fn print_scanned(&self, row: &Row, zone: &TimeZone, console: &mut Console) -> Result<()> {
        let key = self.converter.convert(row.key())?;
        for cell in row.cells() {
            let (column, contents) = (self.column(&cell)?, self.contents(&cell, zone)?);
            console.row(&key, &format!("column={column}, {contents}"))?;
        }
        Ok(())
    }

    fn column(&self, cell: &Cell) -> Result<String> {
        Ok(self.converter.convert(cell.family)? + ":" + &self.converter.convert(cell.qualifier)?)
    }

    fn contents(&self, cell: &Cell, zone: &TimeZone) -> Result<String> {
        let own = self
            .columns
            .iter()
            .find(|((family, qualifier), _)| family == cell.family && qualifier == cell.qualifier);
        let converter = own.map_or(self.converter, |(_, &converter)| converter);
        let time = local_time(cell.timestamp, zone);
        let mut text = match cell.kind {
            CellKind::Put => format!("timestamp={time}, value={}", converter.convert(cell.value)?),
            CellKind::DeleteVersion => format!("timestamp={time}, type=Delete"),
            marker => format!("timestamp={time}, type={marker:?}"),
        };
        if let Some(length) = self.length_max {
            text.truncate(cut(&mut text.as_str(), length).len());
        }
        Ok(text)
    }
}

/// The form of Java's `LocalDateTime`, which drops zero milliseconds and then zero seconds.
fn local_time(timestamp: Timestamp, zone: &TimeZone) -> String {
    // The calendar library ends at year 9999, and a timestamp in microseconds is far beyond it.
    let cycles = (timestamp / FOUR_CENTURIES_MS - 1).max(0);
    let Ok(instant) = jiff::Timestamp::from_millisecond(timestamp - cycles * FOUR_CENTURIES_MS)
    else {
        return timestamp.to_string();
    };
    let time = zone.to_datetime(instant);
    let year = i64::from(time.year()) + 400 * cycles;
    let rest = match (time.second(), time.millisecond()) {
        (0, 0) => "%m-%dT%H:%M",
        (_, 0) => "%m-%dT%H:%M:%S",
        _ => "%m-%dT%H:%M:%S%.3f",
    };
    format!("{}{year:04}-{}", if year > 9999 { "+" } else { "" }, time.strftime(rest))
}
