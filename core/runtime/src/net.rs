//! TCP.

use std::io;
use std::net::{IpAddr, SocketAddr};

#[cfg(madsim)]
use crate::simulated::socket as backend;
#[cfg(not(madsim))]
use tokio::net as backend;

/// A connection, with Nagle's algorithm off.
pub type Stream = backend::TcpStream;

#[cfg(madsim)]
pub type ReadHalf = Stream;
#[cfg(madsim)]
pub type WriteHalf = Stream;
#[cfg(not(madsim))]
pub type ReadHalf = tokio::net::tcp::OwnedReadHalf;
#[cfg(not(madsim))]
pub type WriteHalf = tokio::net::tcp::OwnedWriteHalf;

/// Splits a connection. Drop both halves to close it.
pub fn split(stream: Stream) -> (ReadHalf, WriteHalf) {
    stream.into_split()
}

pub struct Listener(backend::TcpListener);

impl Listener {
    pub async fn bind(address: SocketAddr) -> io::Result<Self> {
        backend::TcpListener::bind(address).await.map(Self)
    }

    pub fn local_address(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }

    pub async fn accept(&self) -> io::Result<(Stream, SocketAddr)> {
        let (stream, address) = self.0.accept().await?;
        stream.set_nodelay(true)?;
        Ok((stream, address))
    }
}

/// Connects to the first address of `host` that accepts, leaving from `source` if one is given.
/// It has no timeout of its own.
pub async fn connect(host: &str, port: u16, source: Option<IpAddr>) -> io::Result<Stream> {
    let mut failure = io::Error::new(io::ErrorKind::NotFound, format!("{host} has no address"));
    for address in backend::lookup_host((host, port)).await? {
        match connect_from(source, address).await {
            Ok(stream) => return stream.set_nodelay(true).map(|()| stream),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

#[cfg(not(madsim))]
async fn connect_from(source: Option<IpAddr>, address: SocketAddr) -> io::Result<Stream> {
    use backend::TcpSocket;
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    if let Some(source) =
        source.filter(|ip| !ip.is_unspecified() && ip.is_ipv4() == address.is_ipv4())
    {
        socket.bind(SocketAddr::new(source, 0))?;
    }
    socket.connect(address).await
}

/// A simulated node has one address, so there is no source to choose.
#[cfg(madsim)]
async fn connect_from(_source: Option<IpAddr>, address: SocketAddr) -> io::Result<Stream> {
    Stream::connect(address).await
}
