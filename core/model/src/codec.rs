//! The encoding of Basalt's own structures, on disk and between nodes.
//!
//! A value is its format version, one byte, followed by bincode. bincode has no field names, so
//! any change to a stored type but a new last enum variant needs a new [`VERSION`] and a migration.

use serde::Serialize;
use serde::de::DeserializeOwned;

pub const VERSION: u8 = 1;

/// Without a limit, a few bytes that claim a huge length would abort the process.
const DECODED_BYTES_MAX: usize = 1 << 30;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error(
        "it has format version {0}, and this Basalt reads version {VERSION}; run a newer Basalt"
    )]
    NewerVersion(u8),
    #[error("it is malformed: {0}")]
    Malformed(String),
    #[error("it fails its checksum")]
    Checksum,
}

fn configuration() -> impl bincode::config::Config {
    bincode::config::standard().with_limit::<DECODED_BYTES_MAX>()
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut output = Vec::new();
    encode_into(value, &mut output);
    output
}

pub fn encode_into(value: &impl Serialize, output: &mut Vec<u8>) {
    output.push(VERSION);
    bincode::serde::encode_into_std_write(value, output, configuration())
        .expect("our types serialise, and a vector takes any write");
}

/// Decodes a value that fills `input`.
pub fn decode<T: DeserializeOwned>(input: &[u8]) -> Result<T, DecodeError> {
    match decode_prefix(input)? {
        (value, []) => Ok(value),
        (_, rest) => Err(DecodeError::Malformed(format!("{} bytes are left over", rest.len()))),
    }
}

/// Decodes a value from the start of `input`, and returns it with the bytes after it.
pub fn decode_prefix<T: DeserializeOwned>(input: &[u8]) -> Result<(T, &[u8]), DecodeError> {
    match input.split_first() {
        Some((&VERSION, body)) => bincode::serde::decode_from_slice(body, configuration())
            .map(|(value, length)| (value, &body[length..]))
            .map_err(|error| DecodeError::Malformed(error.to_string())),
        Some((&version, _)) if version > VERSION => Err(DecodeError::NewerVersion(version)),
        _ => Err(DecodeError::Malformed("no format version".into())),
    }
}

/// Encodes a value that stands alone, followed by its checksum.
pub fn seal(value: &impl Serialize) -> Vec<u8> {
    let mut output = Vec::new();
    seal_into(value, &mut output);
    output
}

pub fn seal_into(value: &impl Serialize, output: &mut Vec<u8>) {
    let start = output.len();
    encode_into(value, output);
    output.extend(crc32fast::hash(&output[start..]).to_le_bytes());
}

pub fn unseal<T: DeserializeOwned>(input: &[u8]) -> Result<T, DecodeError> {
    match input.split_last_chunk() {
        Some((body, checksum)) if crc32fast::hash(body).to_le_bytes() == *checksum => decode(body),
        _ => Err(DecodeError::Checksum),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bad_input_is_refused() {
        assert_eq!(decode::<u8>(&[VERSION + 1, 0]), Err(DecodeError::NewerVersion(VERSION + 1)));
        assert!(decode::<u8>(&[VERSION, 0, 0]).is_err());
        assert!(decode::<String>(&[VERSION, 253, 0, 0, 0, 0, 0, 1, 0, 0]).is_err());
        let mut sealed = seal(&"text");
        assert_eq!(unseal::<String>(&sealed).unwrap(), "text");
        sealed[2] ^= 1;
        assert_eq!(unseal::<String>(&sealed), Err(DecodeError::Checksum));
    }
}
