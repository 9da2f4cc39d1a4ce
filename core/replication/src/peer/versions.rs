//! The first thing that two nodes tell each other: which versions of their protocol they speak.
//!
//! After the preamble each side sends these 12 bytes, without waiting for the other. **Their layout
//! must never change**, since it is what lets any two releases say why they cannot talk.
//!
//! ```text
//! "vers" | u16 oldest | u16 newest | u32 CRC-32 of the eight bytes before; little-endian
//! ```
//!
//! They then speak the newest version that both have. A release that changes any message or logged
//! command raises `newest`, and keeps `oldest` for as long as it can still send the old ones.

use std::{fmt, io};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

const MAGIC: &[u8; 4] = b"vers";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Versions {
    pub oldest: u16,
    pub newest: u16,
}

impl fmt::Display for Versions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self { oldest, newest } if oldest == newest => write!(formatter, "version {oldest}"),
            Self { oldest, newest } => write!(formatter, "versions {oldest} to {newest}"),
        }
    }
}

impl Versions {
    pub const OURS: Self = Self { oldest: 1, newest: 1 };

    fn encode(self) -> Vec<u8> {
        let body = [&MAGIC[..], &self.oldest.to_le_bytes(), &self.newest.to_le_bytes()].concat();
        [&body[..], &crc32fast::hash(&body).to_le_bytes()].concat()
    }

    /// Returns the version to speak. If there is none, the error's kind is `Unsupported`.
    pub async fn agree(
        self,
        stream: &mut (impl AsyncRead + AsyncWrite + Unpin),
    ) -> io::Result<u16> {
        stream.write_all(&self.encode()).await?;
        stream.flush().await?;
        let mut bytes = [0; 12];
        stream.read_exact(&mut bytes).await?;
        let [oldest, newest] = [4, 6].map(|at| u16::from_le_bytes([bytes[at], bytes[at + 1]]));
        let theirs = Self { oldest, newest };
        if theirs.encode() != bytes || oldest > newest {
            let reason = "it did not greet as a node of Basalt does";
            return Err(io::Error::new(io::ErrorKind::InvalidData, reason));
        }
        let version = self.newest.min(newest);
        if version < self.oldest.max(oldest) {
            let older = if newest < self.oldest { "that node" } else { "this node" };
            let reason = format!(
                "it speaks {theirs} of the protocol between nodes, and this node speaks {self}; \
                 upgrade {older}"
            );
            return Err(io::Error::new(io::ErrorKind::Unsupported, reason));
        }
        Ok(version)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_greeting_keeps_its_layout() {
        let bytes = Versions { oldest: 1, newest: 0x0302 }.encode();
        assert_eq!(bytes, b"vers\x01\x00\x02\x03\xb4\x46\x88\x3d");
    }

    #[tokio::test]
    async fn both_sides_pick_the_newest_common_version_or_name_the_older_node() {
        let meet = async |ranges: [(u16, u16); 2]| {
            let [left, right] = ranges.map(|(oldest, newest)| Versions { oldest, newest });
            let (mut near, mut far) = tokio::io::duplex(64);
            let outcomes = tokio::join!(left.agree(&mut near), right.agree(&mut far));
            <[_; 2]>::from(outcomes).map(|it| it.map_err(|error| error.to_string()))
        };
        assert_eq!(meet([(1, 3), (2, 5)]).await, [Ok(3), Ok(3)]);
        let [old, new] = meet([(1, 1), (2, 3)]).await.map(Result::unwrap_err);
        assert!(old.starts_with("it speaks versions 2 to 3") && old.ends_with("upgrade this node"));
        assert!(new.starts_with("it speaks version 1") && new.ends_with("upgrade that node"));
    }
}
