//! The protobuf messages, with only the fields that Basalt uses or must refuse.
//!
//! Field numbers and types are HBase's. Numbers from 1000 up are Basalt's extensions, which HBase
//! ignores. `required` here means "always written, and the default if absent".

mod admin;
mod catalog;
mod data;
mod filter;
mod master;
mod placement;
mod rpc;
mod scan;

use bytes::{Buf, Bytes};
use prost::Message;

pub use self::{
    admin::*, catalog::*, data::*, filter::*, master::*, placement::*, rpc::*, scan::*,
};
use crate::Malformed;

/// Two bytes on the wire can become a hundred in memory, so a limit on bytes alone is no bound.
/// This one admits a row of a million inline columns.
pub const FIELDS_MAX: usize = 5_000_000;
const VARINT_BYTES_MAX: usize = 10;

/// Decodes a message whose byte fields go on sharing `input`.
pub fn decode<M: Message + Default>(input: Bytes) -> Result<M, Malformed> {
    decode_within(input, FIELDS_MAX)
}

fn decode_within<M: Message + Default>(input: Bytes, fields_max: usize) -> Result<M, Malformed> {
    let mut metered = Metered { input, steps_left: 2 * fields_max, was_cut: false };
    let message = M::decode(&mut metered);
    if metered.was_cut {
        return Err(Malformed(format!("a message exceeds the limit of {fields_max} fields")));
    }
    message.map_err(|error| Malformed(error.to_string()))
}

/// Input that ends early once the decoder has taken too many steps. A field takes two: its key,
/// and its length or value.
struct Metered {
    input: Bytes,
    steps_left: usize,
    was_cut: bool,
}

impl Buf for Metered {
    #[inline]
    fn remaining(&self) -> usize {
        self.input.len()
    }

    #[inline]
    fn chunk(&self) -> &[u8] {
        &self.input
    }

    #[inline]
    fn advance(&mut self, count: usize) {
        self.input.advance(count);
        self.steps_left = self.steps_left.saturating_sub(1);
        // Near the end prost reads a varint byte by byte, trusting the length that it saw first.
        if self.steps_left == 0 && self.input.len() > VARINT_BYTES_MAX {
            self.input.clear();
            self.was_cut = true;
        }
    }

    #[inline]
    fn copy_to_bytes(&mut self, length: usize) -> Bytes {
        self.input.split_to(length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_empty_fields_is_refused_wherever_the_limit_falls() {
        let actions = vec![Action { index: Some(300), ..Action::default() }; 20];
        let regions = vec![RegionActions { actions, ..RegionActions::default() }; 5];
        let input =
            Bytes::from(MultiRequest { regions, ..MultiRequest::default() }.encode_to_vec());
        for fields_max in 0..200 {
            let error = decode_within::<MultiRequest>(input.clone(), fields_max).unwrap_err();
            assert!(error.0.contains("exceeds the limit"), "{error}");
        }
        assert_eq!(decode_within::<MultiRequest>(input, 250).unwrap().regions.len(), 5);
    }
}
