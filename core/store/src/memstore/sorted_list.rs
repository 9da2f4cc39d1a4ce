//! A sorted list in chunks: a B-tree of two levels that only grows.
//!
//! Unlike `BTreeMap` it compares through a closure, so that keys can stay in the memstore's arena,
//! and it reports exactly what it allocates.

use smallvec::SmallVec;

use super::arena::{ALLOCATION_OVERHEAD_BYTES, reserve_one};

const CHUNK_LENGTH_MAX: usize = 128;

/// No chunk is empty.
pub(super) struct SortedList<T> {
    chunks: SmallVec<[Vec<T>; 1]>,
}

/// Of an item, or of the end: one past the last chunk's last item. Any insertion voids it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Position {
    chunk: usize,
    index: usize,
}

impl<T> Default for SortedList<T> {
    fn default() -> Self {
        Self { chunks: SmallVec::new() }
    }
}

impl<T> SortedList<T> {
    #[inline]
    pub fn get(&self, position: Position) -> Option<&T> {
        self.chunks.get(position.chunk)?.get(position.index)
    }

    #[inline]
    pub fn get_mut(&mut self, position: Position) -> Option<&mut T> {
        self.chunks.get_mut(position.chunk)?.get_mut(position.index)
    }

    #[inline]
    pub fn end(&self) -> Position {
        let index = self.chunks.last().map_or(0, Vec::len);
        Position { chunk: self.chunks.len().saturating_sub(1), index }
    }

    /// The position after that of an item.
    #[inline]
    pub fn after(&self, Position { chunk, index }: Position) -> Position {
        if index + 1 == self.chunks[chunk].len() && chunk + 1 < self.chunks.len() {
            return Position { chunk: chunk + 1, index: 0 };
        }
        Position { chunk, index: index + 1 }
    }

    #[inline]
    pub fn before(&self, Position { chunk, index }: Position) -> Option<Position> {
        match index.checked_sub(1) {
            Some(index) => Some(Position { chunk, index }),
            None => chunk
                .checked_sub(1)
                .map(|chunk| Position { chunk, index: self.chunks[chunk].len() - 1 }),
        }
    }

    /// The first position whose item is not `is_before`. Appending, the usual case, is one test.
    #[inline]
    pub fn search(&self, is_before: impl Fn(&T) -> bool) -> Position {
        let is_passed = |chunk: &Vec<T>| chunk.last().is_some_and(&is_before);
        match self.chunks.split_last() {
            Some((last, others)) if !is_passed(last) => {
                let chunk = others.partition_point(is_passed);
                Position { chunk, index: self.chunks[chunk].partition_point(&is_before) }
            }
            _ => self.end(),
        }
    }

    /// How many items come before `position`.
    pub fn rank(&self, position: Position) -> usize {
        self.chunks[..position.chunk].iter().map(Vec::len).sum::<usize>() + position.index
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.chunks.iter().flatten()
    }

    /// Adds what it allocates to `bytes`.
    #[inline]
    pub fn insert(&mut self, position: Position, item: T, bytes: &mut usize) {
        let Position { mut chunk, mut index } = position;
        if self.chunks.is_empty() {
            self.chunks.push(Vec::new());
        } else if self.chunks[chunk].len() == CHUNK_LENGTH_MAX {
            // Appends leave full chunks behind them.
            let cut = if index == CHUNK_LENGTH_MAX { index } else { CHUNK_LENGTH_MAX / 2 };
            let mut tail = Vec::with_capacity(CHUNK_LENGTH_MAX);
            tail.extend(self.chunks[chunk].drain(cut..));
            let capacity = self.chunks.capacity();
            self.chunks.insert(chunk + 1, tail);
            *bytes += (self.chunks.capacity() - capacity) * size_of::<Vec<T>>()
                + CHUNK_LENGTH_MAX * size_of::<T>()
                + ALLOCATION_OVERHEAD_BYTES;
            if index >= cut {
                (chunk, index) = (chunk + 1, index - cut);
            }
        }
        reserve_one(&mut self.chunks[chunk], bytes);
        self.chunks[chunk].insert(index, item);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_order_of_insertion_gives_a_list_that_walks_both_ways() {
        for stride in [1, 999, 337] {
            let (mut list, mut bytes) = (SortedList::default(), 0);
            for item in (0..1000_usize).map(|index| index * stride % 1000) {
                list.insert(list.search(|other| *other < item), item, &mut bytes);
            }
            assert!(list.iter().copied().eq(0..1000));
            assert!((8000..20_000).contains(&bytes), "{bytes}");
            let mut position = Position::default();
            assert!(list.before(position).is_none());
            for item in 0..1000 {
                assert_eq!((list.get(position), list.rank(position)), (Some(&item), item));
                let next = list.after(position);
                assert!(list.before(next) == Some(position));
                position = next;
            }
            assert!(position == list.end());
        }
    }
}
