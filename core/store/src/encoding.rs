//! The pieces that the store's byte layouts are made of.
//!
//! Fixed-width integers are little-endian. A varint is LEB128. A *slice* is a varint length
//! followed by that many bytes.

#[inline]
pub(crate) fn put_varint(output: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        output.push(number as u8 | 0x80);
        number >>= 7;
    }
    output.push(number as u8);
}

#[inline]
pub(crate) fn put_slice(output: &mut Vec<u8>, slice: &[u8]) {
    put_varint(output, slice.len() as u64);
    output.extend_from_slice(slice);
}

/// The input that is left to decode. Every method gives `None` if it is malformed.
#[derive(Clone)]
pub(crate) struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    #[inline]
    pub fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (array, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*array)
    }

    #[inline]
    pub fn varint(&mut self) -> Option<u64> {
        match self.byte()? {
            small @ ..0x80 => Some(small.into()),
            first => self.rest_of_varint(first),
        }
    }

    fn rest_of_varint(&mut self, first: u8) -> Option<u64> {
        let (mut number, mut shift) = (u64::from(first & 0x7F), 7);
        loop {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7F).checked_shl(shift)?;
            if byte < 0x80 {
                return Some(number);
            }
            shift += 7;
        }
    }

    #[inline]
    pub fn take(&mut self, length: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(length).ok()?)
    }

    #[inline(always)]
    pub fn slice(&mut self) -> Option<&'a [u8]> {
        let length = self.varint()?;
        self.take(length)
    }
}

/// The first eight bytes, padded with zeros. Where two prefixes differ, they order their slices.
#[inline]
pub(crate) fn prefix_of(bytes: &[u8]) -> u64 {
    match (bytes.first_chunk(), bytes.first_chunk().zip(bytes.last_chunk())) {
        (Some(first), _) => u64::from_be_bytes(*first),
        // Two loads that overlap are much quicker than a copy of unknown length.
        (None, Some((first, last))) => {
            let [first, last] = [first, last].map(|half| u64::from(u32::from_be_bytes(*half)));
            first << 32 | last << (64 - 8 * bytes.len())
        }
        (None, None) => {
            let shifted = bytes.iter().zip([56, 48, 40]);
            shifted.fold(0, |prefix, (&byte, shift)| prefix | u64::from(byte) << shift)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_is_the_padded_start_of_its_slice() {
        let bytes = [0xF1, 2, 3, 0xF4, 5, 6, 7, 0xF8, 9];
        for length in 0..=bytes.len() {
            let padded = std::array::from_fn(|index| if index < length { bytes[index] } else { 0 });
            assert_eq!(prefix_of(&bytes[..length]), u64::from_be_bytes(padded));
        }
    }
}
