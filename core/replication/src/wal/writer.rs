//! Writes frames, and keeps spare segment files ready.
//!
//! fdatasync is about twice as fast on blocks that have been written before, since no metadata
//! changes. So released segments become spares, and when there is none one is filled with zeros.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use basaltdb_runtime::disk::{Disk, File};
use basaltdb_runtime::task::{self, Tasks};
use basaltdb_runtime::{buggify, probe, random};
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc};

use super::Location;
use super::format::{self, FOLDER, SEGMENT_HEADER_BYTES, SegmentHeader, segment_path};
use super::recovery::Tail;
use crate::Fault;
use crate::room::patiently;

const SPARES_MAX: usize = 4;

pub struct UnsealedFrame {
    pub segment: u64,
    pub offset: u64,
    pub oldest: u64,
    pub bytes: Vec<u8>,
}

/// The next frame is durable.
pub struct Synced {
    pub(super) segment: u64,
    pub(super) end: u64,
    /// This segment is a growing file, and a prewritten spare is ready.
    pub(super) has_faster_segment: bool,
}

/// The log's files, shared by the writer, the recycler and readers.
pub struct Segments {
    disk: Arc<dyn Disk>,
    segment_bytes: u64,
    files: Mutex<Files>,
    has_changed: Notify,
}

struct Files {
    live: BTreeMap<u64, Arc<dyn File>>,
    /// A durable frame says that recovery needs no segment before this one.
    oldest: u64,
    spares: Vec<String>,
}

fn new_spare_path() -> String {
    format!("{FOLDER}/{:016x}.spare", random::u64())
}

impl Segments {
    pub async fn read(&self, locations: &[Location]) -> Result<Option<Vec<Bytes>>, Fault> {
        let file_of = |location: &Location| self.files.lock().live.get(&location.segment).cloned();
        let mut entries = Vec::with_capacity(locations.len());
        for location in locations {
            let Some(file) = file_of(location) else { return Ok(None) };
            let data = file.read_at(location.offset, location.length as usize).await;
            if file_of(location).is_none() {
                return Ok(None); // Recycled during the read.
            }
            let data = data?;
            if crc32fast::hash(&data) != location.checksum {
                let path = segment_path(location.segment);
                return Err(Fault::LogDamaged(format!(
                    "{path} is damaged at byte {}",
                    location.offset
                )));
            }
            entries.push(data);
        }
        Ok(Some(entries))
    }

    async fn recycle_for_ever(&self) -> io::Result<()> {
        loop {
            let (released, spare_count) = {
                let files = &mut *self.files.lock();
                let first = files.live.first_entry().filter(|first| *first.key() < files.oldest);
                (first.map(|first| first.remove_entry().0), files.spares.len())
            };
            let spare = new_spare_path();
            match released {
                Some(number) if spare_count >= SPARES_MAX => {
                    self.disk.remove(&segment_path(number)).await?;
                    continue;
                }
                Some(number) => {
                    probe::reached!("log segment recycled");
                    let released = segment_path(number);
                    patiently(|| self.disk.rename(&released, &spare)).await?;
                    // The old name must be gone for good before the file is overwritten.
                    self.disk.sync_folder(FOLDER).await?;
                }
                None if spare_count == 0 => self.prewrite(&spare).await?,
                None => {
                    self.has_changed.notified().await;
                    continue;
                }
            }
            self.files.lock().spares.push(spare);
        }
    }

    async fn prewrite(&self, path: &str) -> io::Result<()> {
        let file = patiently(|| self.disk.create(path)).await?;
        let zeros = Bytes::from(vec![0; self.segment_bytes.min(1 << 20) as usize]);
        for offset in (0..self.segment_bytes).step_by(zeros.len()) {
            patiently(|| file.write_at(offset, zeros.clone())).await?;
            // Small syncs keep the log's own from queueing behind one large one.
            file.sync().await?;
            task::yield_now().await;
        }
        Ok(())
    }

    /// Puts a file in place for a segment. It has its header before it has its name.
    async fn begin(&self, number: u64, previous_end: u64, oldest: u64) -> io::Result<OpenSegment> {
        probe::reached!("log segment begun");
        let spare = self.files.lock().spares.pop();
        self.has_changed.notify_one();
        let is_prewritten = spare.is_some();
        let path = spare.unwrap_or_else(new_spare_path);
        let file =
            patiently(
                || if is_prewritten { self.disk.open(&path) } else { self.disk.create(&path) },
            )
            .await?;
        let header = SegmentHeader { number, salt: random::u64(), previous_end, oldest };
        patiently(|| file.write_at(0, header.encode())).await?;
        file.sync().await?;
        let live_path = segment_path(number);
        patiently(|| self.disk.rename(&path, &live_path)).await?;
        self.disk.sync_folder(FOLDER).await?;
        self.files.lock().live.insert(number, file.clone());
        Ok(OpenSegment { header, file, end: SEGMENT_HEADER_BYTES, is_prewritten })
    }
}

struct OpenSegment {
    header: SegmentHeader,
    file: Arc<dyn File>,
    end: u64,
    is_prewritten: bool,
}

pub struct Writer {
    segments: Arc<Segments>,
    open: OpenSegment,
}

impl Writer {
    /// Never appends to a recovered segment: the remains of a torn frame may lie past its end.
    pub async fn open(disk: Arc<dyn Disk>, segment_bytes: u64, tail: Tail) -> io::Result<Self> {
        let files =
            Mutex::new(Files { live: tail.files, oldest: tail.oldest, spares: tail.spares });
        let segments =
            Arc::new(Segments { disk, segment_bytes, files, has_changed: Notify::new() });
        let open = segments.begin(tail.next_segment, tail.end, tail.oldest).await?;
        Ok(Self { segments, open })
    }

    pub fn segments(&self) -> Arc<Segments> {
        self.segments.clone()
    }

    /// The channel holds at most one frame, since the next is sent only when this one is synced.
    pub fn start(
        mut self,
        report: impl Fn(Result<Synced, Fault>) + Clone + Send + 'static,
    ) -> (mpsc::UnboundedSender<UnsealedFrame>, Tasks) {
        let (sender, mut frames) = mpsc::unbounded_channel();
        let mut tasks = Tasks::default();
        let (segments, report_failure) = (self.segments(), report.clone());
        tasks.adopt(task::spawn_dedicated(async move {
            if let Err(error) = segments.recycle_for_ever().await {
                report_failure(Err(error.into()));
            }
        }));
        tasks.adopt(task::spawn_dedicated(async move {
            while let Some(frame) = frames.recv().await {
                match self.write(frame).await {
                    Ok(synced) => report(Ok(synced)),
                    Err(error) => return report(Err(error.into())),
                }
            }
        }));
        (sender, tasks)
    }

    async fn write(&mut self, frame: UnsealedFrame) -> io::Result<Synced> {
        let UnsealedFrame { segment, offset, oldest, mut bytes } = frame;
        if segment != self.open.header.number {
            assert_eq!(segment, self.open.header.number + 1);
            // Not this frame's `oldest`: that holds only once the frame itself is durable.
            let durable_oldest = self.segments.files.lock().oldest;
            self.open = self.segments.begin(segment, self.open.end, durable_oldest).await?;
        }
        assert_eq!(offset, self.open.end);
        format::seal_frame(&mut bytes, self.open.header.salt, offset, oldest);
        self.open.end += bytes.len() as u64;
        let bytes = Bytes::from(bytes);
        if buggify::sometimes!("log writer waits") && random::below(8) == 0 {
            buggify::rest().await;
        }
        patiently(|| self.open.file.write_at(offset, bytes.clone())).await?;
        self.open.file.sync().await?;

        let mut files = self.segments.files.lock();
        if std::mem::replace(&mut files.oldest, oldest) != oldest {
            self.segments.has_changed.notify_one();
        }
        let has_faster_segment = !self.open.is_prewritten && !files.spares.is_empty();
        Ok(Synced { segment, end: self.open.end, has_faster_segment })
    }
}
