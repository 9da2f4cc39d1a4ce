//! A proxy in front of each node, which can hold up the bytes on any link without root.
//!
//! A node's connections leave from its own address, so the proxy knows both ends of each.

use std::collections::BTreeSet;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;

/// A node by its number, or `None` for the clients.
pub type End = Option<usize>;

#[derive(Default)]
struct Weather {
    cut: BTreeSet<(End, End)>,
    delay_max: Duration,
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

    /// As with a pulled cable, connections stay open and lose nothing.
    pub fn cut(&self, from: End, to: End) {
        self.weather.send_modify(|weather| weather.cut.extend([(from, to)]));
    }

    pub fn heal(&self) {
        self.weather.send_modify(|weather| weather.cut.clear());
    }

    pub fn set_delay(&self, delay_max: Duration) {
        self.weather.send_modify(|weather| weather.delay_max = delay_max);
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
        let Ok((near, source)) = listener.accept().await else { continue };
        let link = (end_at(source.ip()), Some(node));
        connections.spawn(relay(near, nodes[node], link, weather.clone()));
        while connections.try_join_next().is_some() {}
    }
}

async fn relay(
    mut near: TcpStream,
    node: SocketAddr,
    (from, to): (End, End),
    weather: watch::Receiver<Weather>,
) -> io::Result<()> {
    let mut far = TcpStream::connect(node).await?;
    near.set_nodelay(true).and(far.set_nodelay(true))?;
    let ((near_reader, near_writer), (far_reader, far_writer)) = (near.split(), far.split());
    let outward = carry(near_reader, far_writer, (from, to), weather.clone());
    tokio::try_join!(outward, carry(far_reader, near_writer, (to, from), weather)).map(drop)
}

async fn carry(
    mut reader: ReadHalf<'_>,
    mut writer: WriteHalf<'_>,
    link: (End, End),
    mut weather: watch::Receiver<Weather>,
) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    loop {
        let count = reader.read(&mut buffer).await?;
        let is_clear = |weather: &Weather| !weather.cut.contains(&link);
        let delay_max = weather.wait_for(is_clear).await.map_err(io::Error::other)?.delay_max;
        if !delay_max.is_zero() {
            tokio::time::sleep(delay_max.mul_f64(rand::random())).await;
        }
        if count == 0 {
            return writer.shutdown().await;
        }
        writer.write_all(&buffer[..count]).await?;
    }
}
