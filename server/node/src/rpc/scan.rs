//! Scans.

use basaltdb_model::Result;
use basaltdb_region::{PageLimits, Paging, SLICE_BYTES, Sequel};
use basaltdb_runtime::time::Duration;
use basaltdb_wire::{ScanCall, ScanProgress, ScanReply};

use super::Service;
use super::budget::Rank;
use super::door::{Allowance, rank_of_scan};

const PAGE_BYTES_DEFAULT: u64 = 2 << 20;
/// A page is sent after this long even if it is empty, so that the client knows we are at work.
const PAGE_TIME_MAX: Duration = Duration::from_secs(1);

impl Service {
    pub(super) async fn scan(
        &self,
        call: ScanCall,
        Allowance { meter, timeout }: &Allowance<'_>,
    ) -> Result<ScanReply> {
        if rank_of_scan(&call) != Rank::Urgent {
            meter.begin(SLICE_BYTES).await?;
        }
        let allow = &mut meter.part();
        let time = timeout.map_or(PAGE_TIME_MAX, |timeout| PAGE_TIME_MAX.min(timeout / 4));
        let limits = |pieces: u32, rows: Option<u32>| PageLimits {
            pieces: pieces as usize,
            rows: rows.map_or(usize::MAX, |rows| rows as usize),
            time,
        };
        let (page, close) = match call {
            ScanCall::Open { region, scan, rows_max, bytes_max, accepts_cuts, close } => {
                let paging = match bytes_max {
                    None if !accepts_cuts => Paging::FILLED,
                    _ => Paging {
                        bytes: bytes_max.unwrap_or(PAGE_BYTES_DEFAULT) as usize,
                        // A scan of a single call, such as an older client's small scan, has no
                        // second reply to finish a row or to follow a heartbeat.
                        accepts_cuts: accepts_cuts && !close,
                        must_fill: false,
                    },
                };
                let limits = limits(rows_max, scan.limit);
                let page = if region.is_system() {
                    let rows = self.meta_rows(&region, scan.clone()).await?;
                    self.scanners.open_rows(rows, &scan, paging, limits).await?
                } else {
                    self.scanners
                        .open(&self.snapshot(&region).await?, &scan, paging, limits, allow)
                        .await?
                };
                (page, close)
            }
            ScanCall::Next { scanner, sequence, rows_max, limit, close } => (
                self.scanners.next(scanner, sequence, limits(rows_max, limit), allow).await?,
                close,
            ),
            ScanCall::Renew { scanner, sequence } => {
                (self.scanners.next(scanner, sequence, limits(0, None), allow).await?, false)
            }
            ScanCall::Close { scanner } => {
                self.scanners.close(scanner);
                return Ok(ScanReply::closed(scanner));
            }
        };
        if close {
            self.scanners.close(page.scanner_id);
        }
        Ok(ScanReply {
            scanner: page.scanner_id,
            rows: page.pieces,
            ends_mid_row: page.ends_mid_row,
            progress: match page.sequel {
                Sequel::More => ScanProgress::More,
                Sequel::RegionDone => ScanProgress::RegionDone,
                Sequel::ScanDone => ScanProgress::ScanDone,
            },
            lease_ms: self.scanners.lease().as_millis() as u32,
            cursor: page.cursor,
            scanned_count: page.scanned_count,
            filtered_count: page.filtered_count,
        })
    }
}
