//! Acts out a plan's faults on real processes, and keeps count.

use std::collections::BTreeMap;
use std::os::unix::fs::FileExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fmt, fs, io};

use anyhow::{Result, anyhow};
use basaltdb_checks::{Address, Crash, Damage, Fault};
use basaltdb_client::{Admin, Client, ClientOptions, ClusterStatus};
use rand::seq::IndexedRandom;
use rustix::process::Signal;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::Cluster;

/// The plan waits no longer than this to learn who the master is.
const MASTER_SEARCH: Duration = Duration::from_secs(1);
/// Stands for one call to the disk by a node that is starting.
const DISK_CALL: Duration = Duration::from_micros(150);
const ROTTEN_FILES_MAX: usize = 3;
const MOVED_REGIONS_MAX: usize = 3;
/// Moves that take longer go on, while the plan does too.
const MOVE_WAIT: Duration = Duration::from_secs(1);

/// Faults by kind. Steps that end a fault are not counted.
#[derive(Default)]
pub struct Tally {
    acted_out: BTreeMap<String, usize>,
    /// They need a simulated disk or clock, or found nothing to strike.
    skipped: BTreeMap<String, usize>,
}

impl Tally {
    pub(crate) fn count(&mut self, fault: &Fault, was_acted_out: bool) {
        let described = match fault {
            Fault::Damage { damage, .. } => format!("{damage:?}"),
            _ => format!("{fault:?}"),
        };
        let kind = described.chars().take_while(char::is_ascii_alphabetic).collect();
        let counts = if was_acted_out { &mut self.acted_out } else { &mut self.skipped };
        *counts.entry(kind).or_default() += 1;
    }

    pub(crate) fn total(&self) -> usize {
        self.acted_out.values().sum()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [acted_out, skipped] = [&self.acted_out, &self.skipped].map(|counts| {
            let list: Vec<_> = counts.iter().map(|(kind, n)| format!("{n} {kind}")).collect();
            if list.is_empty() { "none".into() } else { list.join(", ") }
        });
        write!(formatter, "faults acted out: {acted_out}\nfaults skipped: {skipped}")
    }
}

impl Cluster {
    /// Returns false for a fault that real processes cannot be given, or that does not apply. It
    /// does not wait for a node to be ready, since another fault may keep it from that.
    pub(crate) async fn inject(&mut self, fault: &Fault) -> Result<bool> {
        match *fault {
            Fault::Crash { node, crash } if self.is_up(node) => self.crash(node, crash).await?,
            Fault::CrashMaster { crash } => {
                let master = find_master(self.addresses()).await;
                let Some(node) = master.filter(|&node| self.is_up(node)) else { return Ok(false) };
                self.crash(node, crash).await?;
            }
            Fault::CrashInRecovery { node, crash, after_disk_calls } => {
                self.kill_if_up(node).await?;
                self.revive(node)?;
                sleep(DISK_CALL * after_disk_calls).await;
                self.crash(node, crash).await?;
            }
            Fault::Terminate { node } if self.is_up(node) => self.stop_in_order(node).await?,
            Fault::MoveRegions { node } => {
                return Ok(move_regions(self.addresses(), node).await.unwrap_or(false));
            }
            Fault::Blackout => self.kill_all().await?,
            Fault::Restart { node } => self.revive(node)?,
            Fault::RestartAll => (0..self.addresses().len()).try_for_each(|it| self.revive(it))?,
            Fault::Pause { node } if self.is_up(node) => self.signal(node, Signal::STOP)?,
            Fault::Resume { node } if self.is_up(node) => self.signal(node, Signal::CONT)?,
            Fault::Damage { node, damage: Damage::Wipe } => {
                self.kill_if_up(node).await?;
                ignore_absence(fs::remove_dir_all(self.data_folder(node)))?;
            }
            Fault::Damage { node, damage: Damage::RotSortedFiles } => {
                return Ok(rot_sorted_files(self.data_folder(node))? > 0);
            }
            _ => return Ok(self.change_weather(fault)),
        }
        Ok(true)
    }

    fn change_weather(&self, fault: &Fault) -> bool {
        let network = self.network();
        match *fault {
            Fault::Isolate { ref nodes, from_clients } => {
                let others = (0..self.addresses().len()).filter(|it| !nodes.contains(it)).map(Some);
                for other in others.chain(from_clients.then_some(None)) {
                    let links = nodes.iter().flat_map(|&it| [(Some(it), other), (other, Some(it))]);
                    network.change(|weather| weather.cut.extend(links));
                }
            }
            Fault::Cut { from, to } => network.change(|it| it.cut.insert((Some(from), Some(to)))),
            Fault::Mend { from, to } => network.change(|it| it.cut.remove(&(Some(from), Some(to)))),
            Fault::Heal => network.change(|it| it.cut.clear()),
            Fault::Delay { up_to } => network.change(|it| it.delay_max = up_to),
            Fault::Reset { node, peer } => network.reset(Some(node), peer),
            Fault::LoseReplies { node, per_thousand } => {
                network.change(|it| it.reply_loss.insert(Some(node), f64::from(per_thousand) / 1e3))
            }
            Fault::Throttle { node, bytes_per_second } => {
                network.change(|it| it.bytes_per_second.insert(node, bytes_per_second))
            }
            _ => return false,
        }
        true
    }

    /// The page cache survives, so this is never a loss of power.
    async fn crash(&mut self, node: usize, crash: Crash) -> Result<()> {
        if crash.silent {
            self.network().change(|weather| weather.silent.insert(Some(node)));
        }
        self.kill(node).await
    }

    async fn stop_in_order(&mut self, node: usize) -> Result<()> {
        self.signal(node, Signal::CONT)?;
        let status = self.terminate(node).await?;
        // One that has only just been started has no handler yet.
        if !status.success() && status.signal() != Some(Signal::TERM.as_raw()) {
            return Err(self.with_logs(anyhow!("node {node} answered SIGTERM with {status}")));
        }
        Ok(())
    }

    pub(crate) async fn kill_if_up(&mut self, node: usize) -> Result<()> {
        if self.is_up(node) { self.kill(node).await } else { Ok(()) }
    }

    fn revive(&mut self, node: usize) -> Result<()> {
        self.network().change(|weather| weather.silent.remove(&Some(node)));
        if self.is_up(node) { Ok(()) } else { self.spawn(node) }
    }
}

async fn ask_status(addresses: &[Address]) -> Option<(Admin, ClusterStatus)> {
    let ask = async {
        let attempt_timeout = MASTER_SEARCH / 4;
        let options = ClientOptions {
            attempt_timeout,
            connect_timeout: attempt_timeout,
            ..Default::default()
        };
        let admin = Client::connect(addresses.to_vec(), options).await?.admin();
        admin.cluster_status().await.map(|status| (admin, status))
    };
    timeout(MASTER_SEARCH, ask).await.ok()?.ok()
}

/// Whether some region was seen to arrive.
async fn move_regions(addresses: &[Address], node: usize) -> Option<bool> {
    let (admin, status) = ask_status(addresses).await?;
    let (to, others): (Vec<_>, Vec<_>) =
        status.live_servers.into_iter().partition(|it| it.name.address == addresses[node]);
    let regions: Vec<_> = others.into_iter().flat_map(|server| server.regions).collect();
    let mut moves = JoinSet::new();
    for chosen in regions.sample(&mut rand::rng(), MOVED_REGIONS_MAX) {
        let (admin, region, to) = (admin.clone(), chosen.region.clone(), to.first()?.name.clone());
        moves.spawn(async move { timeout(MOVE_WAIT, admin.move_region(&region, Some(&to))).await });
    }
    Some(moves.join_all().await.iter().any(|moved| matches!(moved, Ok(Ok(())))))
}

async fn find_master(addresses: &[Address]) -> Option<usize> {
    let master = ask_status(addresses).await?.1.master?;
    addresses.iter().position(|address| *address == master.address)
}

/// Flips one bit in each of a few files, perhaps under a running node. Returns how many.
fn rot_sorted_files(data: &Path) -> io::Result<usize> {
    let (mut files, mut flip_count) = (Vec::new(), 0);
    ignore_absence(find_sorted_files(data, &mut files))?;
    for path in files.sample(&mut rand::rng(), rand::random_range(1..=ROTTEN_FILES_MAX)) {
        let opened = fs::File::options().read(true).write(true).open(path);
        let Some(file) = ignore_absence(opened)? else { continue };
        let (offset, mut byte) = (rand::random_range(0..file.metadata()?.len().max(1)), [0]);
        if file.read_at(&mut byte, offset)? == 1 {
            file.write_all_at(&[byte[0] ^ 1 << rand::random_range(0..8)], offset)?;
            flip_count += 1;
        }
    }
    Ok(flip_count)
}

fn find_sorted_files(folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            ignore_absence(find_sorted_files(&path, files))?;
        } else if path.extension().is_some_and(|extension| extension == "sorted") {
            files.push(path);
        }
    }
    Ok(())
}

fn ignore_absence<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
