//! A proxy in front of each node, which can hold up, slow or reset any link without root.
//!
//! A node's connections leave from its own address, so the proxy knows both ends of each.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::sleep;

/// A slow reader gets its bytes in this many portions a second.
const TRICKLES_PER_SECOND: u32 = 20;
const ACCEPT_RETRY_PAUSE: Duration = Duration::from_millis(50);

/// A node by its number, or `None` for the clients.
pub type End = Option<usize>;
/// From one end to another.
pub type Link = (End, End);

#[derive(Default)]
pub struct Weather {
    /// As with a pulled cable, connections stay open and lose nothing.
    pub cut: BTreeSet<Link>,
    /// Nodes whose every link is cut, so that nobody learns of their death.
    pub silent: BTreeSet<End>,
    pub delay_max: Duration,
    /// By receiver, for each of its connections.
    pub bytes_per_second: BTreeMap<End, Option<u32>>,
    /// By node: the chance that what it sends to a client is lost, and the connection reset.
    pub reply_loss: BTreeMap<End, f64>,
    /// Raising a link's count resets the connections that were opened along it.
    pub reset_counts: BTreeMap<Link, u64>,
}

impl Weather {
    fn is_clear(&self, (from, to): Link) -> bool {
        !(self.cut.contains(&(from, to))
            || self.silent.contains(&from)
            || self.silent.contains(&to))
    }

    fn loses(&self, (from, to): Link) -> bool {
        to.is_none() && self.reply_loss.get(&from).is_some_and(|&it| rand::random::<f64>() < it)
    }
}

/// Dropping it closes every connection.
pub struct Network {
    weather: watch::Sender<Weather>,
    _proxies: JoinSet<()>,
}

impl Network {
    /// Listens on each of `fronts`, for the node at the same place in `nodes`.
    pub async fn start(fronts: &[SocketAddr], nodes: &[SocketAddr]) -> io::Result<Self> {
        let (weather, mut proxies) = (watch::Sender::default(), JoinSet::new());
        for (node, front) in fronts.iter().enumerate() {
            let listener = TcpListener::bind(front).await?;
            proxies.spawn(accept(listener, node, nodes.to_vec(), weather.subscribe()));
        }
        Ok(Self { weather, _proxies: proxies })
    }

    pub fn change<T>(&self, change: impl FnOnce(&mut Weather) -> T) {
        self.weather.send_modify(|weather| drop(change(weather)));
    }

    /// Resets every connection between the two, whichever opened it.
    pub fn reset(&self, one: End, other: End) {
        for link in [(one, other), (other, one)] {
            self.change(|weather| *weather.reset_counts.entry(link).or_default() += 1);
        }
    }
}

async fn accept(
    listener: TcpListener,
    node: usize,
    nodes: Vec<SocketAddr>,
    weather: watch::Receiver<Weather>,
) {
    let mut connections = JoinSet::new();
    let end_at = |ip: IpAddr| nodes.iter().position(|node| node.ip() == ip);
    loop {
        let Ok((near, source)) = listener.accept().await else {
            sleep(ACCEPT_RETRY_PAUSE).await;
            continue;
        };
        let link = (end_at(source.ip()), Some(node));
        connections.spawn(relay(near, nodes[node], link, weather.clone()));
        while connections.try_join_next().is_some() {}
    }
}

async fn relay(
    mut near: TcpStream,
    node: SocketAddr,
    link @ (from, to): Link,
    mut weather: watch::Receiver<Weather>,
) -> io::Result<()> {
    let reset_count = |weather: &Weather| weather.reset_counts.get(&link).copied();
    let resets_before = reset_count(&*clear(&mut weather, link).await?);
    let mut far = TcpStream::connect(node).await?;
    near.set_nodelay(true).and(far.set_nodelay(true))?;
    let ((near_reader, near_writer), (far_reader, far_writer)) = (near.split(), far.split());
    let outward = carry(near_reader, far_writer, link, weather.clone());
    let inward = carry(far_reader, near_writer, (to, from), weather.clone());
    let has_ended_well = tokio::select! {
        carried = async { tokio::try_join!(outward, inward) } => carried.is_ok(),
        _ = weather.wait_for(|weather| reset_count(weather) != resets_before) => false,
    };
    // Closing them now sends a reset.
    if has_ended_well { Ok(()) } else { near.set_zero_linger().and(far.set_zero_linger()) }
}

async fn clear(
    weather: &mut watch::Receiver<Weather>,
    link: Link,
) -> io::Result<watch::Ref<'_, Weather>> {
    weather.wait_for(|weather| weather.is_clear(link)).await.map_err(io::Error::other)
}

async fn carry(
    mut reader: ReadHalf<'_>,
    mut writer: WriteHalf<'_>,
    link @ (_, to): Link,
    mut weather: watch::Receiver<Weather>,
) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    loop {
        let rate = weather.borrow().bytes_per_second.get(&to).copied().flatten();
        let portion = rate.map_or(usize::MAX, |rate| rate.div_ceil(TRICKLES_PER_SECOND) as usize);
        let portion = portion.clamp(1, buffer.len());
        let read = reader.read(&mut buffer[..portion]).await;
        // Not even the end of a connection crosses a cut link.
        let (delay_max, is_lost) = {
            let weather = clear(&mut weather, link).await?;
            (weather.delay_max, weather.loses(link))
        };
        let count = read?;
        if count == 0 {
            return writer.shutdown().await;
        } else if is_lost {
            return Err(io::ErrorKind::ConnectionReset.into());
        }
        let trickle = rate.map(|rate| Duration::from_secs(count as u64) / rate.max(1));
        let pause = delay_max.mul_f64(rand::random()) + trickle.unwrap_or_default();
        if !pause.is_zero() {
            sleep(pause).await;
        }
        writer.write_all(&buffer[..count]).await?;
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::timeout;

    use super::*;
    use crate::cluster::free_addresses;

    const NODE: End = Some(0);

    /// A network of one node, and both ends of a client's connection to it.
    async fn connected() -> (Network, TcpStream, TcpStream) {
        let (addresses, _) = free_addresses(2).unwrap();
        let listener = TcpListener::bind(addresses[1]).await.unwrap();
        let network = Network::start(&addresses[..1], &addresses[1..]).await.unwrap();
        let client = TcpStream::connect(addresses[0]).await.unwrap();
        (network, client, listener.accept().await.unwrap().0)
    }

    async fn is_reset(stream: &mut TcpStream) -> bool {
        stream.read_u8().await.is_err_and(|error| error.kind() == io::ErrorKind::ConnectionReset)
    }

    #[tokio::test]
    async fn a_cut_holds_up_one_direction_and_loses_nothing() {
        let (network, mut client, mut node) = connected().await;
        network.change(|weather| weather.cut.insert((None, NODE)));
        client.write_u8(1).await.unwrap();
        node.write_u8(2).await.unwrap();
        assert_eq!(client.read_u8().await.unwrap(), 2);
        assert!(timeout(Duration::from_millis(50), node.read_u8()).await.is_err());
        network.change(|weather| weather.cut.clear());
        assert_eq!(node.read_u8().await.unwrap(), 1);
    }

    #[tokio::test]
    async fn a_reset_reaches_both_ends() {
        let (network, mut client, mut node) = connected().await;
        network.reset(NODE, None);
        assert!(is_reset(&mut client).await && is_reset(&mut node).await);
    }

    #[tokio::test]
    async fn a_reply_is_lost_after_its_request_has_arrived() {
        let (network, mut client, mut node) = connected().await;
        network.change(|weather| weather.reply_loss.insert(NODE, 1.0));
        client.write_u8(1).await.unwrap();
        assert_eq!(node.read_u8().await.unwrap(), 1);
        node.write_u8(2).await.unwrap();
        assert!(is_reset(&mut client).await);
    }
}
