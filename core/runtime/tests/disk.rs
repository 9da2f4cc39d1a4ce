//! The two disks agree while the power is on, and the simulated one loses only what it may.

use std::collections::BTreeSet;
use std::io::ErrorKind;

use basaltdb_runtime::disk::{Disk, MemoryDisk, RealDisk};

async fn behaves_like_a_file_system(disk: &dyn Disk) {
    disk.create_folder("a").await.unwrap();
    let file = disk.create("a/one").await.unwrap();
    file.write_at(2, "hello".into()).await.unwrap();
    assert_eq!(file.read_at(0, 4).await.unwrap(), b"\0\0he"[..]);
    assert_eq!(file.read_at(4, 4).await.unwrap_err().kind(), ErrorKind::UnexpectedEof);
    disk.rename("a/one", "a/two").await.unwrap();
    assert_eq!(disk.list("").await.unwrap(), ["a"]);
    assert_eq!(disk.list("a").await.unwrap(), ["two"]);
    assert_eq!(disk.open("a/one").await.err().unwrap().kind(), ErrorKind::NotFound);
    disk.remove("a/two").await.unwrap();
    assert_eq!(file.length().await.unwrap(), 7);
}

#[tokio::test]
async fn both_disks_behave_alike() {
    let folder = tempfile::tempdir().unwrap();
    behaves_like_a_file_system(&RealDisk::open(folder.path()).unwrap()).await;
    behaves_like_a_file_system(&MemoryDisk::new(0)).await;
}

#[test]
fn a_folder_has_one_holder() {
    let folder = tempfile::tempdir().unwrap();
    let _holder = RealDisk::open(folder.path()).unwrap();
    assert_eq!(RealDisk::open(folder.path()).err().unwrap().kind(), ErrorKind::WouldBlock);
}

#[tokio::test]
async fn power_loss_keeps_the_synced_and_may_tear_the_rest() {
    let mut outcomes = BTreeSet::new();
    for seed in 0..100 {
        let disk = MemoryDisk::new(seed);
        let file = disk.create("file").await.unwrap();
        file.write_at(0, vec![1; 1536].into()).await.unwrap();
        file.sync().await.unwrap();
        disk.sync_folder("").await.unwrap();
        file.write_at(512, vec![2; 1024].into()).await.unwrap();
        disk.create("unsynced").await.unwrap();
        disk.power_loss();
        let data = disk.open("file").await.unwrap().read_at(0, 1536).await.unwrap();
        assert_eq!(data[0], 1);
        outcomes.insert((data[512], data[1024], disk.open("unsynced").await.is_ok()));
    }
    assert_eq!(outcomes.len(), 8, "{outcomes:?}");
}
