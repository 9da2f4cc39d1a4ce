//! `basalt shell`: HBase's shell commands, in its syntax and with its output.
//!
//! Lines from an `input` become expression trees in `syntax`. The `interpreter` evaluates them, and
//! `commands` turns each call's arguments into a checked `request`. Only `remote` talks to the
//! cluster, so everything before it is tested without one.

mod arguments;
mod cells;
mod commands;
mod console;
mod failure;
mod input;
mod interpreter;
mod remote;
mod request;
mod session;
mod syntax;
#[cfg(test)]
mod tests;
mod value;
mod vocabulary;

use std::fs::File;
use std::io::{self, BufReader, BufWriter, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};

use self::input::{Input, Prompt, Script};
use self::remote::Remote;
use self::session::{OnError, Session};
use crate::cluster::Cluster;
use crate::pipe;

/// Run HBase shell commands, at a prompt or from a script
#[derive(Debug, clap::Args)]
pub struct Options {
    #[command(flatten)]
    cluster: Cluster,
    /// Stop at the first command that fails, and show no prompt
    #[arg(short, long)]
    noninteractive: bool,
    /// A script to run instead of standard input
    file: Option<PathBuf>,
}

pub fn run(options: Options) -> Result<ExitCode> {
    pipe::forgive_closed(run_session(options).map(ExitCode::from))
}

fn run_session(Options { cluster, noninteractive, file }: Options) -> Result<u8> {
    let on_error = match &file {
        _ if noninteractive => OnError::Stop,
        None if io::stdin().is_terminal() => OnError::Forget,
        _ => OnError::Remember,
    };
    let mut remote = Remote::new(cluster)?;
    let mut input: Box<dyn Input> = if let Some(path) = file {
        let file = File::open(&path).with_context(|| format!("cannot open {}", path.display()))?;
        Box::new(Script::new(BufReader::new(file)))
    } else if on_error == OnError::Forget {
        remote.attend()?;
        let version = env!("CARGO_PKG_VERSION");
        writeln!(
            io::stderr(),
            "Basalt shell {version}. Type help for the commands, exit to leave."
        )?;
        Box::new(Prompt::new(std::env::home_dir().map(|home| home.join(".basalt_history")))?)
    } else {
        Box::new(Script::new(io::stdin().lock()))
    };
    let width = || terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0.into());
    Session::new(remote, &mut BufWriter::new(io::stdout()), on_error).run(&mut *input, width)
}
