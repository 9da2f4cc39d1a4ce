//! The simulated network, and the faults that it can be given.
//!
//! It carries TCP as a program sees it: bytes arrive late, in order and in any pieces, a full window
//! holds up the writer, and a cut link loses nothing until somebody gives up on the connection.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::net::{IpAddr, SocketAddr};
use std::ops::Range;
use std::task::Waker;
use std::time::Duration;

use madsim::task::NodeId;

use super::timers::{self, Nanos, nanos};
use crate::random;

/// After a cut, each connection resumes when its own retransmission timer next fires.
const RETRANSMISSION_MAX: Duration = Duration::from_millis(200);

/// One direction between two hosts.
#[derive(Clone, Copy, Default)]
pub(super) struct Link {
    pub cut_at: Option<Nanos>,
    pub bytes_per_second: Option<u32>,
    /// Of the writes that reset their connection instead.
    pub resets_per_thousand: u32,
}

/// One direction of a connection.
pub(super) struct Pipe {
    pub from: IpAddr,
    pub to: IpAddr,
    /// Written and not yet read.
    pub bytes: VecDeque<u8>,
    /// When each run of those bytes arrives, and its length. An empty run is the stream's end.
    pub arrivals: VecDeque<(Nanos, usize)>,
    pub reader: Option<Waker>,
    pub writer: Option<Waker>,
    pub has_ended: bool,
    /// When the writer learns that the reader's socket is closed.
    pub refused_at: Option<Nanos>,
}

pub(super) struct Connection {
    /// From the end that dialled, and to it.
    pub pipes: [Pipe; 2],
    pub is_reset: bool,
}

#[derive(Default)]
pub(super) struct Backlog {
    pub listener: usize,
    pub connections: VecDeque<usize>,
    pub acceptor: Option<Waker>,
}

#[derive(Default)]
pub(super) struct Network {
    pub hosts: BTreeMap<NodeId, IpAddr>,
    pub latency: Range<Nanos>,
    pub window_bytes: usize,
    links: BTreeMap<(IpAddr, IpAddr), Link>,
    unplugged: BTreeMap<IpAddr, Nanos>,
    pub listeners: BTreeMap<SocketAddr, Backlog>,
    pub listener_count: usize,
    /// By number. One that both ends have closed is `None`.
    pub connections: Vec<Option<Box<Connection>>>,
}

thread_local! {
    pub(super) static NETWORK: RefCell<Network> = RefCell::default();
}

impl Pipe {
    pub(super) fn new(from: IpAddr, to: IpAddr) -> Self {
        let (bytes, arrivals, reader, writer, has_ended, refused_at) = Default::default();
        Self { from, to, bytes, arrivals, reader, writer, has_ended, refused_at }
    }

    pub(super) fn wake(&mut self) {
        self.reader.take().into_iter().chain(self.writer.take()).for_each(Waker::wake);
    }
}

impl Connection {
    pub(super) fn reset(&mut self) {
        self.is_reset = true;
        self.pipes.iter_mut().for_each(Pipe::wake);
    }
}

impl Network {
    pub(super) fn link(&self, from: IpAddr, to: IpAddr) -> Link {
        let mut link = self.links.get(&(from, to)).copied().unwrap_or_default();
        for at in [from, to].iter().filter_map(|host| self.unplugged.get(host)) {
            link.cut_at = Some(link.cut_at.map_or(*at, |cut_at| cut_at.min(*at)));
        }
        link
    }

    /// When something that is sent now arrives.
    pub(super) fn draw_arrival(&self) -> Nanos {
        timers::elapsed()
            + self.latency.start
            + random::below(self.latency.end - self.latency.start)
    }

    fn open_connections(&mut self) -> impl Iterator<Item = &mut Box<Connection>> {
        self.connections.iter_mut().flatten()
    }

    /// Lets what has waited since `cut_at` flow again, on the pipes that `was_held`.
    fn resume(&mut self, cut_at: Nanos, was_held: impl Fn(&Pipe) -> bool) {
        let pipes = self.open_connections().flat_map(|connection| &mut connection.pipes);
        for pipe in pipes.filter(|pipe| was_held(pipe)) {
            let resumed_at = timers::elapsed() + random::below(nanos(RETRANSMISSION_MAX));
            for (at, _) in pipe.arrivals.iter_mut().filter(|(at, _)| *at > cut_at) {
                *at = resumed_at.max(*at);
            }
            pipe.wake();
        }
    }
}

fn change_link<T>(from: IpAddr, to: IpAddr, change: impl FnOnce(&mut Link) -> T) -> T {
    NETWORK.with_borrow_mut(|network| change(network.links.entry((from, to)).or_default()))
}

/// Gives a machine's tasks their address.
pub fn attach(machine: NodeId, host: IpAddr) {
    NETWORK.with_borrow_mut(|network| network.hosts.insert(machine, host));
}

pub fn set_latency(latency: Range<Duration>) {
    NETWORK.with_borrow_mut(|network| network.latency = nanos(latency.start)..nanos(latency.end));
}

/// How much may be written to a connection and not yet read.
pub fn set_window(bytes: usize) {
    NETWORK.with_borrow_mut(|network| network.window_bytes = bytes);
}

pub fn cut(from: IpAddr, to: IpAddr) {
    change_link(from, to, |link| *link.cut_at.get_or_insert_with(timers::elapsed));
}

pub fn mend(from: IpAddr, to: IpAddr) {
    if let Some(cut_at) = change_link(from, to, |link| link.cut_at.take()) {
        NETWORK.with_borrow_mut(|it| it.resume(cut_at, |pipe| (pipe.from, pipe.to) == (from, to)));
    }
}

/// Cuts all of a host's links, apart from [`cut`] and [`mend`].
pub fn unplug(host: IpAddr) {
    NETWORK.with_borrow_mut(|it| *it.unplugged.entry(host).or_insert_with(timers::elapsed));
}

pub fn plug(host: IpAddr) {
    NETWORK.with_borrow_mut(|network| {
        if let Some(cut_at) = network.unplugged.remove(&host) {
            network.resume(cut_at, |pipe| pipe.from == host || pipe.to == host);
        }
    });
}

/// Limits each connection on the link.
pub fn throttle(from: IpAddr, to: IpAddr, bytes_per_second: Option<u32>) {
    if change_link(from, to, |link| std::mem::replace(&mut link.bytes_per_second, bytes_per_second))
        .is_none()
    {
        return;
    }
    // What had queued up at the old rate comes at once.
    NETWORK.with_borrow_mut(|network| {
        let latest = network.draw_arrival();
        let pipes = network.open_connections().flat_map(|connection| &mut connection.pipes);
        for pipe in pipes.filter(|pipe| (pipe.from, pipe.to) == (from, to)) {
            pipe.arrivals.iter_mut().for_each(|(at, _)| *at = latest.min(*at));
        }
    });
}

pub fn reset_on_write(from: IpAddr, to: IpAddr, per_thousand: u32) {
    change_link(from, to, |link| link.resets_per_thousand = per_thousand);
}

/// Resets the connections between two hosts, with all that is on its way. Returns how many.
pub fn reset(one: IpAddr, other: IpAddr) -> usize {
    let joins = |pipe: &Pipe| (pipe.from, pipe.to) == (one, other);
    NETWORK.with_borrow_mut(|network| {
        let between = network.open_connections().filter(|it| it.pipes.iter().any(joins));
        between.map(|connection| connection.reset()).count()
    })
}
