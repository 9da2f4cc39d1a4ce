//! One `basalt start` process, with its data folder and its captured output.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};

/// How long a node may take to start or stop. It is generous, for debug builds on busy machines.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(10);
const LOG_LINES_SHOWN: usize = 40;

pub(crate) struct Node {
    name: String,
    command: Command,
    pub data: PathBuf,
    /// Of the latest start only, so that an old `ready` line cannot mislead.
    stdout: PathBuf,
    /// Of every start.
    stderr: PathBuf,
    process: Option<Child>,
}

impl Node {
    /// Its data goes in `folder`, its log in `logs`, and its process in `group`.
    pub fn new(
        binary: &Path,
        folder: &Path,
        logs: &Path,
        group: i32,
        index: usize,
        arguments: &[&str],
    ) -> Self {
        let path = |folder: &Path, extension| folder.join(format!("node{index}.{extension}"));
        let (data, stdout, stderr) = (path(folder, "data"), path(folder, "out"), path(logs, "log"));
        let mut command = Command::new(binary);
        command.process_group(group);
        command.arg("start").arg("--data").arg(&data).args(arguments).stdin(Stdio::null());
        // The developer's own settings must not reach into a test.
        for (variable, _) in std::env::vars_os() {
            if variable.as_encoded_bytes().starts_with(b"BASALT_") {
                command.env_remove(variable);
            }
        }
        Self { name: format!("node {index}"), command, data, stdout, stderr, process: None }
    }

    /// Whether it was started and has not been stopped on purpose.
    pub fn is_up(&self) -> bool {
        self.process.is_some()
    }

    pub fn spawn(&mut self) -> Result<()> {
        ensure!(!self.is_up(), "{} is already running", self.name);
        let log = File::options().create(true).append(true).open(&self.stderr)?;
        let process = self.command.stdout(File::create(&self.stdout)?).stderr(log).spawn();
        let context = || format!("cannot run {}", self.command.get_program().display());
        self.process = Some(process.with_context(context)?);
        Ok(())
    }

    pub fn is_ready(&self) -> Result<bool> {
        Ok(fs::read_to_string(&self.stdout)?.lines().any(|line| line.starts_with("ready")))
    }

    pub fn check_running(&mut self) -> Result<()> {
        if let Some(process) = &mut self.process
            && let Some(status) = process.try_wait()?
        {
            bail!("{} stopped by itself, with {status}", self.name);
        }
        Ok(())
    }

    pub fn signal(&mut self, signal: Signal) -> Result<()> {
        // Only a child that has not been reaped still owns its process id.
        self.check_running()?;
        Ok(kill_process(self.process_id()?, signal)?)
    }

    pub fn process_id(&self) -> Result<Pid> {
        self.process.as_ref().map(Pid::from_child).with_context(|| format!("{} is down", self.name))
    }

    pub async fn wait_for_exit(&mut self) -> Result<ExitStatus> {
        let process = self.process.as_mut().with_context(|| format!("{} is down", self.name))?;
        let status = poll(&format!("{} to exit", self.name), || Ok(process.try_wait()?)).await?;
        self.process = None;
        Ok(status)
    }

    pub fn log_tail(&self) -> String {
        let output = [&self.stdout, &self.stderr].map(|path| fs::read(path).unwrap_or_default());
        let output = output.concat();
        let output = String::from_utf8_lossy(&output);
        let lines: Vec<_> = output.lines().collect();
        let tail = lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n");
        format!("--- {} ---\n{tail}\n", self.name)
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if let Some(process) = &mut self.process
            && process.kill().is_ok()
        {
            drop(process.wait());
        }
    }
}

/// Calls `attempt` until it gives a value or an error, or patience runs out.
pub(crate) async fn poll<T>(
    awaited: &str,
    mut attempt: impl FnMut() -> Result<Option<T>>,
) -> Result<T> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(value) = attempt()? {
            return Ok(value);
        }
        ensure!(Instant::now() < deadline, "waited {PATIENCE:?} in vain for {awaited}");
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}
