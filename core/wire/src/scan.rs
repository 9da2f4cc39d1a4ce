//! Scans. One method opens, advances, renews and closes a scanner.

use std::ops::Bound;

use basaltdb_model::{Result, Row, Scan};
use bytes::Bytes;

use crate::error::{invalid, malformed};
use crate::read::{attribute, decode_selection, encode_count, encode_selection};
use crate::reply::Form;
use crate::rows::{decode_row, encode_inline};
use crate::{Call, Codec, Malformed, Payload, RegionName, message};

const RAW_ATTRIBUTE: &str = "_raw_";

#[derive(Debug, Clone, PartialEq, Eq)]
#[allow(
    clippy::large_enum_variant,
    reason = "it is never stored, and a box would slow short scans"
)]
pub enum ScanCall {
    /// Opens a scanner and returns its first rows. The scan's bounds may lie outside the region.
    Open {
        region: RegionName,
        scan: Scan,
        /// For this reply. It may be zero.
        rows_max: u32,
        /// For each of the scanner's replies.
        bytes_max: Option<u64>,
        /// Whether replies may end within a row, or be heartbeats.
        accepts_cuts: bool,
        /// The scanner is not needed after this reply.
        close: bool,
    },
    Next {
        scanner: u64,
        /// Counts this scanner's `Next` and `Renew` calls from 0. Some clients send none.
        sequence: Option<u64>,
        rows_max: u32,
        /// What is left of the scan's limit.
        limit: Option<u32>,
        close: bool,
    },
    /// Extends the lease and returns no rows.
    Renew {
        scanner: u64,
        sequence: Option<u64>,
    },
    Close {
        scanner: u64,
    },
}

/// What comes after the rows of a reply.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ScanProgress {
    /// The scanner is still open. Without rows, the reply is a heartbeat.
    More,
    /// The region's end or the stop row was reached, and the scanner is closed.
    RegionDone,
    /// The limit was met or the filter is finished, and the scanner is closed. The client visits no further region.
    ScanDone,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ScanReply {
    pub scanner: u64,
    /// Neighbours with the same key are pieces of one row.
    pub rows: Vec<Row>,
    /// The next reply may begin with more cells of the last row.
    pub ends_mid_row: bool,
    pub progress: ScanProgress,
    pub lease_ms: u32,
    /// If time ran out, the row that the scanner had reached. The reply is then a heartbeat.
    pub cursor: Option<Bytes>,
    /// For a client that asks: the rows read for this reply, and those of which nothing was left.
    pub scanned_count: u64,
    pub filtered_count: u64,
}

pub(crate) fn decode_request(request: message::ScanRequest) -> Result<(Call, Form)> {
    let form = if request.wants_metrics() { Form::WithMetrics } else { Form::Plain };
    Ok((Call::Scan(ScanCall::from_message(request)?), form))
}

impl ScanCall {
    pub(crate) fn to_message(&self) -> message::ScanRequest {
        let mut request = message::ScanRequest {
            rows_max: Some(0),
            accepts_partial_rows: Some(true),
            accepts_heartbeats: Some(true),
            ..Default::default()
        };
        match *self {
            Self::Open { ref region, ref scan, rows_max, bytes_max, accepts_cuts, close } => {
                request.accepts_partial_rows = Some(accepts_cuts);
                request.accepts_heartbeats = Some(accepts_cuts);
                request.region = Some(region.into());
                request.scan = Some(encode_scan(scan, bytes_max));
                request.limit = scan.limit.and_then(encode_count);
                (request.rows_max, request.close) = (encode_count(rows_max), Some(close));
            }
            Self::Next { scanner, sequence, rows_max, limit, close } => {
                (request.scanner, request.sequence) = (Some(scanner), sequence);
                request.limit = limit.and_then(encode_count);
                (request.rows_max, request.close) = (encode_count(rows_max), Some(close));
            }
            Self::Renew { scanner, sequence } => {
                (request.scanner, request.sequence) = (Some(scanner), sequence);
                request.renew = Some(true);
            }
            Self::Close { scanner } => {
                (request.scanner, request.close) = (Some(scanner), Some(true))
            }
        }
        request
    }

    fn from_message(request: message::ScanRequest) -> Result<Self> {
        let (close, renew, sequence) = (request.close(), request.renew(), request.sequence);
        let accepts_cuts = request.accepts_partial_rows() && request.accepts_heartbeats();
        let rows_max = request.rows_max.unwrap_or(u32::from(!close));
        let limit = request.limit.filter(|&limit| limit as i32 > 0);
        // Some clients repeat the region in every call, so the scanner decides.
        Ok(match (request.scanner, request.region, request.scan) {
            (Some(scanner), ..) if renew => Self::Renew { scanner, sequence },
            (Some(scanner), ..) if close && rows_max == 0 => Self::Close { scanner },
            (Some(scanner), ..) => Self::Next { scanner, sequence, rows_max, limit, close },
            (None, Some(region), Some(scan)) => {
                let bytes_max = scan.reply_bytes_max.filter(|&bytes| bytes > 0);
                let scan = decode_scan(scan, limit)?;
                Self::Open { region: region.into(), scan, rows_max, bytes_max, accepts_cuts, close }
            }
            _ => return invalid("a scan call needs a scanner, or a region and a scan"),
        })
    }
}

fn encode_scan(scan: &Scan, reply_bytes_max: Option<u64>) -> message::Scan {
    let key = |bound: &Bound<Bytes>| match bound {
        Bound::Included(key) | Bound::Excluded(key) => Some(key.clone()),
        Bound::Unbounded => None,
    };
    let raw = message::Attribute { name: RAW_ATTRIBUTE.into(), value: Bytes::from_static(&[0xFF]) };
    message::Scan {
        attributes: scan.raw.then_some(raw).into_iter().collect(),
        start: key(&scan.start),
        stop: key(&scan.stop),
        cells_per_piece: scan.batch.and_then(encode_count),
        partial_rows: scan.partial_rows.then_some(true),
        reply_bytes_max,
        is_reversed: Some(scan.reversed),
        includes_start: Some(!matches!(scan.start, Bound::Excluded(_))),
        includes_stop: Some(matches!(scan.stop, Bound::Included(_))),
        ..encode_selection!(Scan, &scan.selection)
    }
}

fn decode_scan(scan: message::Scan, limit: Option<u32>) -> Result<Scan> {
    let bound = |key: Option<Bytes>, is_included| match key.filter(|key| !key.is_empty()) {
        Some(key) if is_included => Bound::Included(key),
        Some(key) => Bound::Excluded(key),
        None => Bound::Unbounded,
    };
    // Clients that lack the flag ask for one row by giving it as both bounds.
    let includes_stop = scan.includes_stop.unwrap_or(scan.start == scan.stop);
    let scan = Scan {
        reversed: scan.is_reversed(),
        batch: scan.cells_per_piece.filter(|&cells| cells as i32 > 0),
        partial_rows: scan.partial_rows(),
        raw: attribute(&scan.attributes, RAW_ATTRIBUTE).is_some_and(|value| value != [0]),
        start: bound(scan.start, scan.includes_start.unwrap_or(true)),
        stop: bound(scan.stop, includes_stop),
        selection: decode_selection!(scan),
        limit,
    };
    scan.validate()?;
    Ok(scan)
}

impl ScanReply {
    /// The reply to [`ScanCall::Close`], and to any call for a scanner that has ended normally.
    pub fn closed(scanner: u64) -> Self {
        Self::new(scanner, Vec::new(), ScanProgress::RegionDone)
    }

    /// A reply of whole rows, which says nothing else.
    pub fn new(scanner: u64, rows: Vec<Row>, progress: ScanProgress) -> Self {
        Self {
            scanner,
            rows,
            ends_mid_row: false,
            progress,
            lease_ms: 0,
            cursor: None,
            scanned_count: 0,
            filtered_count: 0,
        }
    }

    fn metrics(&self) -> message::ScanMetrics {
        let counts = [("ROWS_SCANNED", self.scanned_count), ("ROWS_FILTERED", self.filtered_count)];
        let counters =
            counts.map(|(name, count)| message::ScanCounter { name: name.into(), count });
        message::ScanMetrics { counters: counters.into() }
    }

    /// The reply's body, and the rows of its cell block.
    pub(crate) fn to_message(
        &self,
        codec: Codec,
        wants_metrics: bool,
    ) -> (message::ScanResponse, &[Row]) {
        let region_continues = self.progress == ScanProgress::More;
        let mut body = message::ScanResponse {
            scanner: Some(self.scanner),
            scan_continues: Some(self.progress != ScanProgress::ScanDone),
            lease_ms: Some(self.lease_ms),
            region_continues: Some(region_continues),
            // Java skips the rest of the region after any other empty reply.
            is_heartbeat: Some(region_continues && (self.rows.is_empty() || self.cursor.is_some())),
            cursor: self.cursor.clone().map(|inner| message::Wrapped { inner }),
            metrics: wants_metrics.then(|| self.metrics()),
            ..Default::default()
        };
        let goes_on = self.rows.windows(2).map(|pair| pair[0].key() == pair[1].key());
        let partial_flags = goes_on.chain(self.rows.last().map(|_| self.ends_mid_row));
        if codec == Codec::Inline {
            let rows = self.rows.iter().map(encode_inline).zip(partial_flags);
            body.rows =
                rows.map(|(row, is)| message::Row { is_partial: Some(is), ..row }).collect();
            return (body, &[]);
        }
        body.block_cell_counts = self.rows.iter().map(|row| row.len() as u32).collect();
        body.block_partial_flags = partial_flags.collect();
        (body, &self.rows)
    }
}

impl Payload {
    /// The reply to [`Call::Scan`](crate::Call::Scan). None of its rows is empty.
    pub fn into_scan(mut self) -> Result<ScanReply, Malformed> {
        let body: message::ScanResponse = message::decode(self.body)?;
        let progress = match (body.scan_continues, body.region_continues) {
            (Some(false), _) => ScanProgress::ScanDone,
            (_, Some(false)) => ScanProgress::RegionDone,
            _ => ScanProgress::More,
        };
        let (scanner, lease_ms) = (body.scanner(), body.lease_ms());
        let ends_mid_row = body.block_partial_flags.last() == Some(&true)
            || body.rows.last().is_some_and(message::Row::is_partial);
        let mut rows = Vec::with_capacity(body.block_cell_counts.len());
        for count in body.block_cell_counts {
            rows.push(Row::take(&mut self.block, count as usize)?);
        }
        for row in body.rows {
            rows.push(decode_row(row, &mut self.block)?);
        }
        if !self.block.is_empty() {
            return malformed("a scan reply has cells that belong to no row");
        }
        rows.retain(|row| !row.is_empty());
        let cursor = body.cursor.map(|cursor| cursor.inner);
        Ok(ScanReply { ends_mid_row, lease_ms, cursor, ..ScanReply::new(scanner, rows, progress) })
    }
}
