//! The log across power losses, damage and recycling.

use basaltdb_runtime::disk::MemoryDisk;

use super::*;
use crate::GroupId;

const GROUP: GroupId = GroupId { table: 1, serial: 1 };

struct Harness {
    wal: Wal,
    synced: mpsc::UnboundedReceiver<Result<Synced, Fault>>,
}

impl Harness {
    async fn open(disk: &MemoryDisk, segment_bytes: u64) -> Result<(Self, Vec<(u64, u64)>), Fault> {
        let (sender, synced) = mpsc::unbounded_channel();
        let report = move |result| drop(sender.send(result));
        let (wal, recovered) = Wal::open(Arc::new(disk.clone()), segment_bytes, report).await?;
        let entries = recovered.groups.values().flat_map(|group| &group.entries);
        Ok((Self { wal, synced }, entries.map(|(entry, _)| (entry.index, entry.term)).collect()))
    }

    async fn write(&mut self, index: u64, term: u64) -> Location {
        let data = vec![index as u8; 100].into();
        let entry = LogEntry { index, term, kind: EntryKind::Commands, data };
        let location = self.wal.append_entry(GROUP, &entry);
        self.wal.request_sync();
        self.wal.submit();
        self.wal.on_synced(self.synced.recv().await.unwrap().unwrap());
        location
    }
}

async fn flip_bit(disk: &MemoryDisk, location: Location) {
    let file = disk.open(&format::segment_path(location.segment)).await.unwrap();
    let byte = file.read_at(location.offset, 1).await.unwrap()[0];
    file.write_at(location.offset, vec![byte ^ 1].into()).await.unwrap();
}

async fn write_log(disk: &MemoryDisk, segment_bytes: u64, count: u64) -> (Harness, Vec<Location>) {
    let (mut harness, _) = Harness::open(disk, segment_bytes).await.unwrap();
    let mut locations = Vec::new();
    for index in 1..=count {
        locations.push(harness.write(index, 1).await);
    }
    (harness, locations)
}

#[tokio::test]
async fn a_later_entry_replaces_the_suffix() {
    let disk = MemoryDisk::new(0);
    let (mut harness, _) = write_log(&disk, 1024, 9).await;
    harness.write(3, 2).await;
    let (_, entries) = Harness::open(&disk, 1024).await.unwrap();
    assert_eq!(entries, [(1, 1), (2, 1), (3, 2)]);
}

#[tokio::test]
async fn only_the_last_frame_can_be_torn() {
    for segment_bytes in [1024, 1 << 20] {
        for damaged in 0..12 {
            let disk = MemoryDisk::new(0);
            let (harness, locations) = write_log(&disk, segment_bytes, 12).await;
            flip_bit(&disk, locations[damaged]).await;
            assert!(harness.wal.read(vec![locations[damaged]]).await.is_err());
            match Harness::open(&disk, segment_bytes).await {
                Ok((_, entries)) => assert_eq!((damaged, entries.len()), (11, 11)),
                Err(fault) => {
                    assert!(damaged < 11 && fault.to_string().contains("damaged"), "{fault}")
                }
            }
        }
    }
}

#[tokio::test]
async fn a_missing_segment_is_noticed() {
    for missing in 1..=3 {
        let disk = MemoryDisk::new(0);
        write_log(&disk, 1024, 30).await;
        disk.remove(&format::segment_path(missing)).await.unwrap();
        let fault = Harness::open(&disk, 1024).await.err().unwrap();
        assert!(fault.to_string().contains("missing"), "{fault}");
    }
}

#[tokio::test]
async fn leftovers_in_recycled_segments_are_not_replayed() {
    let disk = MemoryDisk::new(0);
    let (mut harness, locations) = write_log(&disk, 1024, 20).await;
    for index in 21..=200 {
        while harness.wal.segment_count() > 3 {
            harness.wal.release_oldest_segment();
        }
        let location = harness.write(index, 1).await;
        assert_eq!(
            harness.wal.read(vec![location]).await.unwrap().unwrap(),
            [vec![index as u8; 100]]
        );
    }
    while harness.wal.read(vec![locations[0]]).await.unwrap().is_some() {
        basaltdb_runtime::task::yield_now().await;
    }
    let (_, entries) = Harness::open(&disk.clone(), 1024).await.unwrap();
    assert_eq!(entries.last(), Some(&(200, 1)));
    assert!(entries.len() >= 4 && entries[0].0 > 1, "{entries:?}");
}
