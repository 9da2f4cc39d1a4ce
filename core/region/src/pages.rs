//! Cuts a scan into pages, and its rows into pieces.
//!
//! A row is cut only where another of its cells is in hand. So a piece that is said to go on always
//! does, and clients count whole rows as the server does.

use std::collections::VecDeque;
use std::sync::Arc;

use basaltdb_filter::{RowOrder, Sieve};
use basaltdb_model::{Error, Result, Row, RowBatch, Scan};
use basaltdb_runtime::time::{self, Duration};
use basaltdb_runtime::{buggify, probe, task};
use basaltdb_store::{Allow, Progress, ScanLimits, Scanner};
use bytes::Bytes;

use crate::Region;
use crate::region::storage_error;

const PAGE_BYTES_MAX: usize = 16 << 20;
/// How much of a page is read before its reader is first asked to allow more.
pub const SLICE_BYTES: usize = 256 << 10;
/// The work done before other tasks get a turn.
pub(crate) const SLICE: ScanLimits =
    ScanLimits { rows: usize::MAX, bytes: SLICE_BYTES, cells_examined: 8192 };

/// On a cold, slow disk a whole slice would outlast the client's patience. So a scanner's slices
/// start small, and grow only while they take less than this.
const SLICE_TIME: Duration = Duration::from_millis(20);
const SLICE_CELLS_MIN: usize = 16;
const SLICE_CELLS_FIRST: usize = 128;

/// What holds for all the pages of a scanner.
#[derive(Debug, Clone, Copy)]
pub struct Paging {
    /// A page ends with the piece that reaches this.
    pub bytes: usize,
    /// Whether a page may end within a row that is larger than it, or when its time is up.
    pub accepts_cuts: bool,
    /// The client takes a page of fewer pieces than it asked for as the end of the region, and
    /// knows no other sign. So its scanner stays open until a page is empty.
    pub must_fill: bool,
}

impl Paging {
    /// For HBase's clients before 1.1, unless they state a size.
    pub const FILLED: Self = Self { bytes: PAGE_BYTES_MAX, accepts_cuts: false, must_fill: true };
}

#[derive(Debug, Clone, Copy)]
pub struct PageLimits {
    /// Rows, or parts of rows.
    pub pieces: usize,
    /// Rows that end in the page.
    pub rows: usize,
    /// After this the page is sent even if it is empty.
    pub time: Duration,
}

/// What comes after a page. Unless it is `More`, the scanner is closed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Sequel {
    #[default]
    More,
    RegionDone,
    /// The limit was met, or the filter can pass no row of a later region.
    ScanDone,
}

#[derive(Debug, Default)]
pub struct Page {
    pub scanner_id: u64,
    pub pieces: Vec<Row>,
    pub ends_mid_row: bool,
    pub sequel: Sequel,
    /// If time ran out, the row that the scanner had reached.
    pub cursor: Option<Bytes>,
    /// The rows that were read for this page, and those of them of which nothing was left.
    pub scanned_count: u64,
    pub filtered_count: u64,
}

pub(crate) enum Source {
    Region(Box<Scanner>, Arc<Region>),
    Rows(Box<Listing>),
}

/// Rows that belong to no region.
pub(crate) struct Listing {
    rows: Box<dyn Iterator<Item = Row> + Send>,
    sieve: Option<Box<Sieve>>,
    last_row: Row,
    row_count: u64,
}

impl Listing {
    pub fn new(rows: impl Iterator<Item = Row> + Send + 'static, scan: &Scan) -> Result<Self> {
        let order = RowOrder { is_reversed: scan.reversed, is_bytewise: false };
        let sieve = Sieve::new(&scan.selection, order)?;
        Ok(Self { rows: Box::new(rows), sieve, last_row: Row::default(), row_count: 0 })
    }

    fn read(&mut self, output: &mut RowBatch, limits: ScanLimits) -> Result<Progress> {
        /// Making a row takes as long as reading this many stored cells.
        const ROW_COST: usize = 32;
        let work = |listing: &Self| {
            listing.row_count as usize * ROW_COST + listing.sieve.as_ref().map_or(0, |it| it.work())
        };
        let work_end = work(self) + limits.cells_examined;
        while output.row_count() < limits.rows && work(self) < work_end {
            let is_done = self.sieve.as_ref().is_some_and(|sieve| sieve.is_done());
            let Some(row) = self.rows.next().filter(|_| !is_done) else {
                return Ok(Progress::RegionDone);
            };
            let sifted = self.sieve.as_mut().map(|sieve| sieve.sift(&row)).transpose()?;
            sifted.as_ref().unwrap_or(&row).cells().for_each(|cell| output.push(&cell));
            output.end_row();
            (self.last_row, self.row_count) = (row, self.row_count + 1);
        }
        Ok(Progress::BetweenRows)
    }
}

impl Source {
    pub fn sieve(&mut self) -> Result<Option<&mut Sieve>> {
        match self {
            Self::Region(scanner, _) => scanner.sieve().map_err(storage_error),
            Self::Rows(listing) => Ok(listing.sieve.as_deref_mut()),
        }
    }

    /// The last row that was begun, and the number that were finished.
    fn position(&self) -> (&[u8], u64) {
        match self {
            Self::Region(scanner, _) => (scanner.row(), scanner.row_count()),
            Self::Rows(listing) => (listing.last_row.key(), listing.row_count),
        }
    }
}

pub(crate) struct Pager {
    pub source: Source,
    paging: Paging,
    batch: Option<usize>,
    /// What has been read of a row that goes on.
    open_row: RowBatch,
    /// Each with whether it ends its row.
    ready: VecDeque<(Row, bool)>,
    after_ready: Sequel,
    slice_cells: usize,
}

impl Pager {
    pub fn new(source: Source, scan: &Scan, paging: Paging) -> Self {
        Self {
            source,
            paging: Paging { bytes: paging.bytes.clamp(1, PAGE_BYTES_MAX), ..paging },
            batch: scan.batch.map(|cells| cells as usize),
            open_row: RowBatch::default(),
            ready: VecDeque::new(),
            after_ready: Sequel::More,
            slice_cells: buggify::limit!("tiny first slice", SLICE_CELLS_FIRST, 1),
        }
    }

    pub async fn next(&mut self, limits: PageLimits, allow: Allow<'_>) -> Result<Page> {
        let deadline = self.paging.accepts_cuts.then(|| time::now() + limits.time);
        let (mut page, mut bytes, mut row_count, mut has_read) = (Page::default(), 0, 0, false);
        while page.pieces.len() < limits.pieces
            && row_count < limits.rows
            && bytes < self.paging.bytes
        {
            if let Some((piece, ends_row)) = self.ready.pop_front() {
                (bytes, page.ends_mid_row) = (bytes + piece.encoded().len(), !ends_row);
                row_count += usize::from(ends_row);
                page.pieces.push(piece);
                continue;
            }
            if self.after_ready != Sequel::More {
                break;
            }
            if std::mem::replace(&mut has_read, true) {
                let allowed =
                    allow(bytes + self.open_row.byte_count() + SLICE.bytes.min(self.paging.bytes));
                let is_short_of_memory = match allowed {
                    Err(error) if !self.paging.accepts_cuts => return Err(error),
                    allowed => allowed.is_err(),
                };
                if is_short_of_memory || deadline.is_some_and(|deadline| time::now() >= deadline) {
                    probe::reached!("scan answered with a heartbeat");
                    page.cursor = Some(Bytes::copy_from_slice(self.source.position().0));
                    break;
                }
                task::yield_now().await;
            }
            let rows = (limits.pieces - page.pieces.len()).min(limits.rows - row_count);
            let bytes = SLICE.bytes.min(self.paging.bytes - bytes);
            let (cells_examined, started) = (self.slice_cells, time::now());
            self.read(ScanLimits { rows, bytes, cells_examined }, &mut page).await?;
            let is_quick = time::now() - started < SLICE_TIME;
            let cells = if is_quick { cells_examined * 8 } else { cells_examined / 2 };
            self.slice_cells = cells.clamp(SLICE_CELLS_MIN, SLICE.cells_examined);
        }
        page.sequel = match self.after_ready {
            _ if row_count >= limits.rows => Sequel::ScanDone,
            sequel if self.ready.is_empty() => sequel,
            _ => Sequel::More,
        };
        if self.paging.must_fill && !page.pieces.is_empty() && row_count < limits.rows {
            if page.sequel == Sequel::More && page.pieces.len() < limits.pieces {
                return Err(Error::InvalidArgument(format!(
                    "{} rows exceed the {} bytes of one reply, and this client would skip the \
                     rest; lower the scan's caching, or set its maximum result size",
                    limits.pieces, self.paging.bytes
                )));
            }
            page.sequel = Sequel::More;
        }
        Ok(page)
    }

    async fn read(&mut self, limits: ScanLimits, page: &mut Page) -> Result<()> {
        let (output, earlier_count) = (&mut self.open_row, self.source.position().1);
        let progress = match &mut self.source {
            Source::Region(scanner, region) => {
                let progress = scanner.next_cells(output, limits).await.map_err(storage_error)?;
                region.counts.add_reads(output.row_count());
                progress
            }
            Source::Rows(listing) => listing.read(output, limits)?,
        };
        self.after_ready = match progress {
            Progress::BetweenRows | Progress::WithinRow => Sequel::More,
            Progress::RegionDone => Sequel::RegionDone,
            Progress::ScanDone => Sequel::ScanDone,
        };
        let (rows, scanned_count) = (output.take_rows(), self.source.position().1 - earlier_count);
        page.scanned_count += scanned_count;
        page.filtered_count += scanned_count - rows.len() as u64;
        rows.into_iter().for_each(|row| self.add_pieces(row, true));

        let spare_count = self.open_row.open_cell_count().saturating_sub(1);
        let cut_count = match self.batch {
            Some(batch) => spare_count - spare_count % batch,
            None if self.paging.accepts_cuts && self.open_row.byte_count() >= self.paging.bytes => {
                spare_count
            }
            None => 0,
        };
        if cut_count > 0 {
            probe::reached!("row sent before its end was read");
            let start = self.open_row.take_cells(cut_count);
            self.add_pieces(start, false);
        }
        Ok(())
    }

    fn add_pieces(&mut self, mut cells: Row, ends_row: bool) {
        while let Some(batch) = self.batch.filter(|&batch| batch < cells.len()) {
            self.ready.push_back((cells.split_to(batch), false));
        }
        self.ready.push_back((cells, ends_row));
    }
}

#[cfg(test)]
mod tests {
    use basaltdb_model::{Cell, CellKind, Filter, Selection};

    use super::*;

    #[tokio::test]
    async fn a_selective_scan_answers_when_time_is_up_if_the_client_accepts_that() {
        let row = |number: u32| {
            let (row, kind) = (&number.to_be_bytes(), CellKind::Put);
            Row::from_iter([Cell {
                row,
                family: b"f",
                qualifier: b"",
                timestamp: 1,
                kind,
                value: b"",
            }])
        };
        let filter = Some(Filter::prefix(row(999).key()).into());
        let scan =
            Scan { selection: Selection { filter, ..Selection::default() }, ..Scan::default() };
        let limits = PageLimits { pieces: 10, rows: 10, time: Duration::ZERO };
        for accepts_cuts in [true, false] {
            let source = Source::Rows(Box::new(Listing::new((0..1000).map(row), &scan).unwrap()));
            let paging = Paging { bytes: 1 << 20, accepts_cuts, must_fill: false };
            let mut pager = Pager::new(source, &scan, paging);
            let (mut page, mut passed_count) =
                (pager.next(limits, &mut |_| Ok(())).await.unwrap(), 0);
            while page.sequel == Sequel::More {
                passed_count += page.filtered_count;
                assert_eq!(page.cursor.unwrap(), row(passed_count as u32 - 1).key());
                page = pager.next(limits, &mut |_| Ok(())).await.unwrap();
            }
            assert_eq!(passed_count > 0, accepts_cuts);
            assert_eq!((page.pieces, passed_count + page.scanned_count), (vec![row(999)], 1000));
        }
    }

    #[tokio::test]
    async fn a_page_that_must_be_full_is_short_only_at_the_end() {
        let open = || {
            let rows = (0..20).map(|number| {
                let (row, value, kind) = (&[number], &vec![0; 1 << 20], CellKind::Put);
                let cell = Cell { row, family: b"f", qualifier: b"", timestamp: 1, kind, value };
                Row::from_iter([cell])
            });
            let listing = Listing::new(rows, &Scan::default()).unwrap();
            Pager::new(Source::Rows(Box::new(listing)), &Scan::default(), Paging::FILLED)
        };
        let limits = |pieces| PageLimits { pieces, rows: usize::MAX, time: Duration::ZERO };
        let mut pager = open();
        for expected in [(12, Sequel::More), (8, Sequel::More), (0, Sequel::RegionDone)] {
            let page = pager.next(limits(12), &mut |_| Ok(())).await.unwrap();
            assert_eq!((page.pieces.len(), page.sequel), expected);
        }
        assert!(matches!(
            open().next(limits(20), &mut |_| Ok(())).await,
            Err(Error::InvalidArgument(_))
        ));
    }
}
