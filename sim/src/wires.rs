//! The faults of the network, in terms of the cluster's nodes and its clients.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use basaltdb_runtime::probe;
use basaltdb_runtime::simulated::network;

use crate::shape::{Shape, node_ip};

pub const CLIENTS: IpAddr = IpAddr::V4(Ipv4Addr::new(10, 0, 1, 1));

/// A node's address, or the clients'.
fn ip(node: Option<usize>) -> IpAddr {
    node.map_or(CLIENTS, node_ip)
}

pub struct Wires {
    node_count: usize,
    latency_max: Duration,
    cut: BTreeSet<(IpAddr, IpAddr)>,
}

impl Wires {
    pub fn new(shape: &Shape) -> Self {
        let (node_count, latency_max) = (shape.node_count, shape.network_latency_max);
        let wires = Self { node_count, latency_max, cut: BTreeSet::new() };
        network::set_window(shape.network_window_bytes);
        wires.set_delay(Duration::ZERO);
        wires
    }

    fn sever(&mut self, from: IpAddr, to: IpAddr) {
        self.cut.insert((from, to));
        network::cut(from, to);
    }

    pub fn isolate(&mut self, nodes: &[usize], from_clients: bool) {
        probe::reached!("fault: two-way partition");
        let others = (0..self.node_count).filter(|node| !nodes.contains(node)).map(node_ip);
        for other in others.chain(from_clients.then_some(CLIENTS)) {
            for node in nodes.iter().copied().map(node_ip) {
                self.sever(node, other);
                self.sever(other, node);
            }
        }
    }

    pub fn cut(&mut self, from: usize, to: usize) {
        let (from, to) = (node_ip(from), node_ip(to));
        match self.cut.len() {
            1 if self.cut.contains(&(to, from)) => probe::reached!("fault: bridge partition"),
            _ => probe::reached!("fault: one-way partition"),
        }
        self.sever(from, to);
    }

    pub fn mend(&mut self, from: usize, to: usize) {
        let (from, to) = (node_ip(from), node_ip(to));
        if self.cut.remove(&(from, to)) && !self.cut.is_empty() {
            probe::reached!("fault: staggered clogs");
        }
        network::mend(from, to);
    }

    pub fn heal(&mut self) {
        std::mem::take(&mut self.cut).into_iter().for_each(|(from, to)| network::mend(from, to));
    }

    pub fn reset(&self, node: usize, peer: Option<usize>) {
        if network::reset(node_ip(node), ip(peer)) > 0 {
            probe::reached!("fault: connection reset");
        }
    }

    pub fn lose_replies(&self, node: usize, per_thousand: u32) {
        network::reset_on_write(node_ip(node), CLIENTS, per_thousand);
    }

    pub fn throttle(&self, reader: Option<usize>, bytes_per_second: Option<u32>) {
        if bytes_per_second.is_some() {
            probe::reached!("fault: slow reader");
        }
        for writer in (0..self.node_count).map(node_ip).chain([CLIENTS]) {
            network::throttle(writer, ip(reader), bytes_per_second);
        }
    }

    pub fn set_delay(&self, extra: Duration) {
        if !extra.is_zero() {
            probe::reached!("fault: delay");
        }
        network::set_latency(self.latency_max / 8..self.latency_max + extra);
    }
}
