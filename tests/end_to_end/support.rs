use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

pub const BINARY: &str = env!("CARGO_BIN_EXE_basalt");

/// The binary, out of reach of the developer's own settings.
pub fn basalt(arguments: &[&str]) -> Command {
    let mut command = Command::new(BINARY);
    command.args(arguments).env_clear().env("TZ", "UTC").stdin(Stdio::null());
    command
}

/// `basalt start` on free ports, unless `arguments` name others.
pub fn start_command(data: &Path, arguments: &[&str]) -> Command {
    let mut command = basalt(&["start"]);
    command
        .args(arguments)
        .env("BASALT_DATA", data)
        .env("BASALT_PORT", "0")
        .env("BASALT_ZOOKEEPER_PORT", "0");
    command
}

/// Runs a `basalt start` that must fail, and returns what it said.
pub fn refusal(mut command: Command) -> String {
    let mut child =
        KillOnDrop(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap());
    let printed = BufReader::new(child.0.stdout.take().unwrap()).lines().next();
    assert!(printed.is_none(), "it started: {printed:?}");
    assert!(!child.0.wait().unwrap().success());
    std::io::read_to_string(child.0.stderr.take().unwrap()).unwrap()
}

/// Runs a command to its end. Returns its status and its standard output.
pub fn tool(arguments: &[&str]) -> (i32, String) {
    let output = basalt(arguments).output().unwrap();
    eprint!("{}", String::from_utf8_lossy(&output.stderr));
    (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

/// Polls until `condition` holds. The limit only keeps a broken build from hanging.
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

struct KillOnDrop(Child);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        drop(self.0.kill().and_then(|()| self.0.wait()));
    }
}

/// A `basalt start` that has said it is ready.
pub struct Server {
    child: KillOnDrop,
    pub printed: Vec<String>,
    /// The value for `--connect`.
    pub address: String,
}

impl Server {
    pub fn start(data: &Path, arguments: &[&str]) -> Self {
        Self::run(start_command(data, arguments))
    }

    pub fn run(mut command: Command) -> Self {
        let mut child =
            KillOnDrop(command.env("BASALT_LOG", "error").stdout(Stdio::piped()).spawn().unwrap());
        let mut printed = Vec::new();
        for line in BufReader::new(child.0.stdout.take().unwrap()).lines().map(Result::unwrap) {
            if line.starts_with("ready") {
                let address = line.trim_end_matches('`').rsplit(' ').next().unwrap().to_owned();
                return Self { child, printed, address };
            }
            printed.push(line);
        }
        panic!("it ended before it was ready, having printed {printed:?}");
    }

    /// The last word of the printed line that begins with `label`.
    pub fn printed(&self, label: &str) -> &str {
        self.printed
            .iter()
            .find(|line| line.starts_with(label))
            .unwrap()
            .rsplit(' ')
            .next()
            .unwrap()
    }

    pub fn stop(mut self, signal: Signal) -> ExitStatus {
        kill_process(Pid::from_child(&self.child.0), signal).unwrap();
        self.child.0.wait().unwrap()
    }

    #[cfg(target_os = "linux")]
    pub fn peak_memory_mib(&self) -> u64 {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", self.child.0.id())).unwrap();
        let line = status.lines().find(|line| line.starts_with("VmHWM")).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap().div_ceil(1024)
    }

    pub fn shell(&self, script: &str) -> String {
        shell(&self.address, script)
    }
}

pub fn try_shell(address: &str, script: &str) -> Output {
    let mut command = basalt(&["shell", "--connect", address]);
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut stdin = child.stdin.take().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(script.as_bytes()));
        child.wait_with_output().unwrap()
    })
}

/// Runs a script that must succeed. Returns its output, without the lines that give times.
pub fn shell(address: &str, script: &str) -> String {
    let Output { status, stdout, stderr } = try_shell(address, script);
    let stdout = String::from_utf8(stdout).unwrap();
    assert!(status.success(), "{script}\n{stdout}\n{}", String::from_utf8_lossy(&stderr));
    stdout
        .lines()
        .filter(|line| !line.starts_with("Took"))
        .map(|line| format!("{line}\n"))
        .collect()
}
