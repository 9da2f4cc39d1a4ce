//! Where a memstore keeps its bytes: in a few large allocations, counted as they are made.

/// What an allocator adds to each allocation, roughly.
pub(super) const ALLOCATION_OVERHEAD_BYTES: usize = 16;
/// Pages double from the first size to the second, so that a quiet region costs little.
const PAGE_BYTES_MIN: usize = 256;
const PAGE_BYTES_MAX: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Address {
    page: u32,
    offset: u32,
}

#[derive(Default)]
pub(super) struct Arena {
    pages: Vec<Vec<u8>>,
    /// The page that takes small items.
    open_page: usize,
}

impl Arena {
    /// Stores what `write` appends, at most `length_max` bytes. Adds what it allocates to `bytes`.
    #[inline]
    pub fn store(
        &mut self,
        length_max: usize,
        bytes: &mut usize,
        write: impl FnOnce(&mut Vec<u8>),
    ) -> Address {
        let mut page = self.open_page;
        let open = self.pages.get(page);
        if open.is_none_or(|open| open.capacity() - open.len() < length_max) {
            let doubled = open.map_or(0, |open| 2 * open.capacity());
            let mut capacity = length_max;
            page = self.pages.len();
            // A large item gets a page to itself, so that little of the open one is ever wasted.
            if length_max <= PAGE_BYTES_MAX / 8 {
                capacity = doubled.clamp(PAGE_BYTES_MIN, PAGE_BYTES_MAX).max(length_max);
                self.open_page = page;
            }
            reserve_one(&mut self.pages, bytes);
            self.pages.push(Vec::with_capacity(capacity));
            *bytes += capacity + ALLOCATION_OVERHEAD_BYTES;
        }
        let address = Address { page: page as u32, offset: self.pages[page].len() as u32 };
        write(&mut self.pages[page]);
        address
    }

    /// The item at `address`, and whatever follows it.
    #[inline]
    pub fn at(&self, address: Address) -> &[u8] {
        &self.pages[address.page as usize][address.offset as usize..]
    }
}

/// Makes room for one more item, and adds what that allocates to `bytes`.
#[inline]
pub(super) fn reserve_one<T>(items: &mut Vec<T>, bytes: &mut usize) {
    let capacity = items.capacity();
    if items.len() == capacity {
        items.reserve_exact(capacity.max(2));
        *bytes += (items.capacity() - capacity) * size_of::<T>();
        *bytes += if capacity == 0 { ALLOCATION_OVERHEAD_BYTES } else { 0 };
    }
}
