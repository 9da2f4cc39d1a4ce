//! Bytes as HBase prints them.

use std::fmt::{self, Write};

/// Displays printable ASCII as it is, and a backslash or any other byte as `\xNN`.
pub struct Printable<'a>(pub &'a [u8]);

impl fmt::Display for Printable<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|&byte| match byte {
            b' '..=b'~' if byte != b'\\' => formatter.write_char(char::from(byte)),
            _ => write!(formatter, "\\x{byte:02X}"),
        })
    }
}

impl fmt::Debug for Printable<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "\"{self}\"")
    }
}
