//! Runs each seed in a process of its own, several at once.
//!
//! So a seed that aborts, spins or leaks harms no other, and no seed inherits state from another:
//! it runs in a sweep just as it does alone.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::{env, thread};

use parking_lot::Mutex;

use super::seed::{Job, Outcome};

/// The running program, even after a build has replaced its file, where the system offers that.
pub fn own_program() -> io::Result<PathBuf> {
    let running = Path::new("/proc/self/exe");
    if running.exists() { Ok(running.into()) } else { env::current_exe() }
}

/// The child's side of [`run`].
pub fn serve() -> io::Result<()> {
    let job: Job = serde_json::from_reader(io::stdin().lock())?;
    let outcome = serde_json::to_string(&job.run())?;
    writeln!(io::stdout(), "\n{outcome}")
}

/// An error means that the seed could not be run, and says nothing of the seed.
pub fn run(job: &Job) -> io::Result<Outcome> {
    let mut command = Command::new(own_program()?);
    command.arg("--child").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn()?;
    let sent = child.stdin.take().expect("it is piped").write_all(&serde_json::to_vec(job)?);
    let output = child.wait_with_output()?;
    sent?;
    // The lines before it are whatever the code under test has printed.
    let last_line = output.stdout.trim_ascii_end().rsplit(|&byte| byte == b'\n').next();
    Ok(serde_json::from_slice(last_line.unwrap_or_default()).unwrap_or_else(|_| {
        let last_words = String::from_utf8_lossy(&output.stderr);
        Err(format!("its process died: {}\n{}", output.status, last_words.trim()).into())
    }))
}

/// Does `work` on up to `width` items at once, and gives each result to `take` as it comes. Once
/// `take` breaks no more items start, but it still gets the results of those under way.
pub fn side_by_side<Item: Send, Done: Send>(
    width: usize,
    items: impl Iterator<Item = Item> + Send,
    work: impl Fn(&Item) -> io::Result<Done> + Sync,
    mut take: impl FnMut(Item, Done) -> io::Result<ControlFlow<()>>,
) -> io::Result<()> {
    let remaining = Mutex::new(Some(items.fuse()));
    let next = || remaining.lock().as_mut()?.next();
    thread::scope(|scope| {
        let (sender, results) = mpsc::sync_channel(0);
        for sender in std::iter::repeat_n(sender, width) {
            let (next, work) = (&next, &work);
            scope.spawn(move || {
                while let Some(item) = next()
                    && sender.send(work(&item).map(|done| (item, done))).is_ok()
                {}
            });
        }
        for result in results {
            let (item, done) = result?;
            if take(item, done)?.is_break() {
                *remaining.lock() = None;
            }
        }
        Ok(())
    })
}
