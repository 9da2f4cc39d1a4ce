//! Reads every sorted file now and then, so that damage is found while other copies are sound.

use basaltdb_runtime::time::{self, Duration};
use basaltdb_runtime::{probe, random};
use basaltdb_store::{Engine, SortedFile};

/// The pace over many files. Each is read at full speed, and then paid for.
const BYTES_PER_SECOND: f64 = (32 << 20) as f64;

pub async fn scrub_for_ever(engine: Engine, interval: Duration) {
    // A random start lets a node that is often restarted scrub too, and keeps nodes out of step.
    time::sleep(Duration::from_millis(random::below(interval.as_millis() as u64 + 1))).await;
    loop {
        for file in engine.open_files() {
            let Some(file) = file.upgrade() else { continue };
            check(&file).await;
            let pause = Duration::from_secs_f64(file.length() as f64 / BYTES_PER_SECOND);
            drop(file);
            time::sleep(pause).await;
        }
        time::sleep(interval).await;
    }
}

/// A file that fails marks itself, and the driver then has its replicas mended.
pub async fn check(file: &SortedFile) {
    if let Err(error) = file.verify().await {
        probe::reached!("scrub found damage");
        tracing::error!(%error, "a file failed its check");
    }
}
