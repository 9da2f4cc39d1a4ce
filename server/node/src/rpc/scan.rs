//! Scans.

use basaltdb_model::Result;
use basaltdb_region::PageLimits;
use basaltdb_wire::{ScanCall, ScanProgress, ScanReply};

use super::Service;

const PAGE_BYTES_DEFAULT: u64 = 2 << 20;

impl Service {
    pub(super) async fn scan(&self, call: ScanCall) -> Result<ScanReply> {
        let wanted =
            |rows_max: u32, limit: Option<u32>| rows_max.min(limit.unwrap_or(u32::MAX)) as usize;
        let (page, limit, close) = match call {
            ScanCall::Open { region, scan, rows_max, bytes_max, close } => {
                let bytes = bytes_max.unwrap_or(PAGE_BYTES_DEFAULT) as usize;
                let limits = PageLimits { rows: wanted(rows_max, scan.limit), bytes };
                let page = if region.is_system() {
                    self.scanners
                        .open_rows(self.meta_rows(&region, scan.clone()).await?, limits)
                        .await?
                } else {
                    self.scanners.open(&self.snapshot(&region).await?, &scan, limits).await?
                };
                (page, scan.limit, close)
            }
            ScanCall::Next { scanner, sequence, rows_max, limit, close } => (
                self.scanners.next(scanner, sequence, wanted(rows_max, limit)).await?,
                limit,
                close,
            ),
            ScanCall::Renew { scanner, sequence } => {
                (self.scanners.next(scanner, sequence, 0).await?, None, false)
            }
            ScanCall::Close { scanner } => {
                self.scanners.close(scanner);
                return Ok(ScanReply::closed(scanner));
            }
        };
        let progress = match limit {
            Some(limit) if page.rows.len() >= limit as usize => ScanProgress::ScanDone,
            _ if page.has_more => ScanProgress::More,
            _ => ScanProgress::RegionDone,
        };
        if page.has_more && (close || progress == ScanProgress::ScanDone) {
            self.scanners.close(page.scanner_id);
        }
        let lease_ms = self.scanners.lease().as_millis() as u32;
        Ok(ScanReply {
            scanner: page.scanner_id,
            rows: page.rows,
            ends_mid_row: false,
            progress,
            lease_ms,
        })
    }
}
