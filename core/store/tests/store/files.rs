//! Sorted files: their format, damage to them, their transfer and their removal.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use basaltdb_model::{CellKind, FamilySchema, Row, Scan, Selection};
use basaltdb_runtime::disk::Disk;
use basaltdb_store::{
    Engine, Image, NewCell, Result, SortedFile, Store, StoreError, sequence_after_purge,
};
use bytes::Bytes;

use crate::support::*;

const GOLDEN_WRITES: &[u8] = include_bytes!("golden/writes.bin");
const GOLDEN_MANIFEST: &[u8] = include_bytes!("golden/manifest.bin");
const GOLDEN_FILE: &[u8] = include_bytes!("golden/file.sorted");

/// Every kind and every optional field, in plain and compressed blocks under two index levels.
fn sample_writes() -> Vec<u8> {
    let stamped = NewCell { server_stamped: true, ..put(b"stamped", 1000, &[b'z'; 300]) };
    let mortal = NewCell { ttl_ms: Some(5000), ..put(b"", 7, b"mortal") };
    let markers = [
        marker(CellKind::DeleteFamily, b"", 1),
        marker(CellKind::DeleteFamilyVersion, b"", 2),
        marker(CellKind::DeleteColumn, b"q", 3),
        marker(CellKind::DeleteVersion, b"q", 4),
    ];
    let purge = sequence_after_purge(1);
    [
        encode(b"\0row", 1, 1000, &[stamped, mortal]),
        encode(b"", purge, 1001, &[]),
        encode(b"row", purge + 1, 1002, &markers),
        encode(b"row\xFF", purge + 2, 1002, &[put(b"q", 9, &incompressible(1, 100))]),
    ]
    .concat()
}

async fn sample_store(engine: &Engine) -> Store {
    let store = new_store(engine, FamilySchema::new("f").with("BLOOMFILTER", "ROWCOL"));
    store.apply(&sample_writes()).unwrap();
    store
}

/// The outcomes of a raw scan and of a get of each row.
async fn read_all(store: &Store) -> Vec<Result<Vec<Row>>> {
    let mut outcomes = vec![scan(&store.view(), &Scan { raw: true, ..Scan::default() }).await];
    for row in [&b"\0row"[..], b"row", b"row\xFF"] {
        outcomes.push(store.view().get(row, &Selection::default()).await.map(|row| vec![row]));
    }
    outcomes
}

async fn receive(engine: &Engine, bytes: &[u8]) -> Result<Arc<SortedFile>> {
    let mut incoming = engine.receive_file().await?;
    for chunk in bytes.chunks(700) {
        incoming.append(Bytes::copy_from_slice(chunk)).await?;
    }
    incoming.finish().await
}

fn open_golden(engine: &Engine, file: Arc<SortedFile>) -> Store {
    Store::open(engine, Image { manifest: GOLDEN_MANIFEST.into(), files: vec![file] }).unwrap()
}

#[tokio::test]
async fn the_formats_are_those_of_the_golden_files() {
    let engine = TestDisk::new(0).engine(options(128, 4096)).await;
    let image = sample_store(&engine).await.flush().await.unwrap();
    assert_eq!(sample_writes(), GOLDEN_WRITES);
    assert_eq!(image.manifest, GOLDEN_MANIFEST);
    assert_eq!(image.files[0].read_raw(0, usize::MAX).await.unwrap(), GOLDEN_FILE);
}

#[tokio::test]
async fn a_received_file_survives_a_power_loss_and_reads_like_its_writes() {
    let disk = TestDisk::new(0);
    let id = receive(&disk.engine(options(64, 0)).await, GOLDEN_FILE).await.unwrap().id();
    disk.memory.power_loss();
    let engine = disk.engine(options(64, 0)).await;
    let file = engine.open_file(id).await.unwrap();
    assert!(Arc::ptr_eq(&file, &engine.open_file(id).await.unwrap()));
    let expected = read_all(&sample_store(&engine).await).await;
    for (read, expected) in read_all(&open_golden(&engine, file)).await.into_iter().zip(expected) {
        assert_eq!(read.unwrap(), expected.unwrap());
    }
}

#[tokio::test]
async fn any_flipped_bit_gives_an_error_and_never_wrong_data() {
    let expected =
        read_all(&sample_store(&TestDisk::new(0).engine(options(64, 0)).await).await).await;
    for bit in 0..GOLDEN_FILE.len() * 8 {
        let mut damaged = GOLDEN_FILE.to_vec();
        damaged[bit / 8] ^= 1 << (bit % 8);
        let engine = TestDisk::new(0).engine(options(64, 4096)).await;
        let error = receive(&engine, &damaged).await.unwrap_err();
        let StoreError::Corrupt { file, .. } = error else { panic!("bit {bit}: {error}") };
        assert_eq!(file, "files/0000000001.sorted");

        let id = basaltdb_model::codec::decode(&basaltdb_model::codec::encode(&1_u64)).unwrap();
        let Ok(file) = engine.open_file(id).await else { continue };
        let outcomes = read_all(&open_golden(&engine, file)).await;
        assert!(outcomes[0].is_err(), "a full scan passed over bit {bit}");
        for (outcome, expected) in outcomes.into_iter().zip(&expected) {
            match outcome {
                Ok(rows) => assert_eq!(&rows, expected.as_ref().unwrap(), "bit {bit}"),
                Err(error) => assert!(matches!(error, StoreError::Corrupt { .. }), "{error}"),
            }
        }
    }
}

#[tokio::test]
async fn a_file_cut_short_or_from_a_newer_version_is_refused() {
    let engine = TestDisk::new(0).engine(options(64, 0)).await;
    for length in 0..GOLDEN_FILE.len() {
        let outcome = receive(&engine, &GOLDEN_FILE[..length]).await;
        assert!(matches!(outcome, Err(StoreError::Corrupt { .. })), "{length}");
    }
    let fields = [0, 0, 0, 0, 2];
    let newer = [&fields[..], &crc32fast::hash(&fields).to_le_bytes(), b"BasaltSF"].concat();
    assert!(matches!(
        receive(&engine, &newer).await,
        Err(StoreError::NewerFormat { version: 2, .. })
    ));
}

#[tokio::test]
async fn damaged_writes_and_manifests_never_panic_or_half_apply() {
    let engine = TestDisk::new(0).engine(options(64, 0)).await;
    let mut refusals = 0;
    for bit in 0..GOLDEN_WRITES.len() * 8 {
        let mut damaged = GOLDEN_WRITES.to_vec();
        damaged[bit / 8] ^= 1 << (bit % 8);
        let store = new_store(&engine, FamilySchema::new("f"));
        if store.apply(&damaged).is_err() {
            assert_eq!((store.sequence(), store.memstore_bytes()), (0, 0));
            refusals += 1;
        }
        assert!(read_all(&store).await.iter().all(Result::is_ok));
    }
    assert!(refusals > 100);
    for length in 0..=GOLDEN_MANIFEST.len() {
        let without_its_file =
            Image { manifest: GOLDEN_MANIFEST[..length].into(), files: Vec::new() };
        assert!(matches!(Store::open(&engine, without_its_file), Err(StoreError::Corrupt { .. })));
    }
}

#[tokio::test]
async fn a_sweep_removes_exactly_what_nothing_held_at_its_call() {
    let disk = TestDisk::new(0);
    let engine = disk.engine(options(64, 0)).await;
    disk.create("files/notes.txt").await.unwrap();
    let [kept, dropped] = [
        receive(&engine, GOLDEN_FILE).await.unwrap(),
        receive(&engine, GOLDEN_FILE).await.unwrap(),
    ];
    let unfinished = engine.receive_file().await.unwrap();
    let sweep = engine.sweep();
    let dropped_id = dropped.id();
    drop((dropped, unfinished));
    sweep.await.unwrap();
    assert_eq!(disk.file_count().await, 4);

    disk.controls.fails_writes.store(true, Relaxed);
    assert!(engine.sweep().await.is_err());
    assert!(engine.open_file(dropped_id).await.is_err());
    disk.controls.fails_writes.store(false, Relaxed);
    engine.sweep().await.unwrap();
    assert_eq!(disk.list("files").await.unwrap(), ["0000000001.sorted", "notes.txt"]);

    let restarted = disk.engine(options(64, 0)).await;
    assert!(receive(&restarted, GOLDEN_FILE).await.unwrap().id() > kept.id());
    restarted.sweep().await.unwrap();
    assert_eq!(disk.list("files").await.unwrap(), ["notes.txt"]);
}
