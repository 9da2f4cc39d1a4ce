//! Removes a cluster's processes and files when this process ends, however that comes about.
//!
//! A destructor does not run after SIGKILL or an abort, but a pipe always closes. The killer reads
//! one from us, and leads the nodes' process group. The sweeper reads one from the killer.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

/// An orphaned group with a stopped member is sent SIGHUP.
const KILL: &str = "trap '' HUP; read -r _; kill -s KILL 0";
/// A dying node may get one more file in.
const SWEEP: &str = r#"read -r _; rm -rf "$0" || { sleep 1; rm -rf "$0"; }"#;

pub(crate) struct Janitor {
    killer: Child,
    sweeper: Child,
}

impl Janitor {
    pub fn start(folder: &Path) -> io::Result<Self> {
        // Outside our own group, they are spared the terminal's signals.
        let shell = |script| {
            let mut command = Command::new("sh");
            command.args(["-c", script]).process_group(0).stderr(Stdio::null());
            command
        };
        let mut killer = shell(KILL).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let pipe = killer.stdout.take().expect("it was piped");
        let sweeper = shell(SWEEP).arg(folder).stdin(pipe).stdout(Stdio::null()).spawn()?;
        Ok(Self { killer, sweeper })
    }

    /// The process group that will be killed.
    pub fn group(&self) -> i32 {
        self.killer.id() as i32
    }
}

impl Drop for Janitor {
    fn drop(&mut self) {
        // Waiting closes the killer's input first.
        drop(self.killer.wait());
        drop(self.sweeper.wait());
    }
}
