//! Sockets on the simulated network, named as tokio names them.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::network::{Backlog, Connection, Link, NETWORK, Network, Pipe};
use super::timers::{self, Nanos};
use crate::{probe, random};

const REDIAL_PAUSE: Duration = Duration::from_millis(250);
/// On a throttled link, the most that arrives at once.
const PACKET_BYTES: usize = 1460;

/// One end of a connection. It writes to pipe `side`, and reads the other.
struct End {
    connection: usize,
    side: usize,
}

/// Clones are the same socket, which closes when the last is dropped.
#[derive(Clone)]
pub struct TcpStream(Arc<End>);

pub struct TcpListener {
    address: SocketAddr,
    number: usize,
}

pub async fn lookup_host((host, port): (&str, u16)) -> io::Result<Vec<SocketAddr>> {
    Ok(host.parse::<IpAddr>().into_iter().map(|ip| SocketAddr::new(ip, port)).collect())
}

impl Network {
    fn connection(&mut self, number: usize) -> &mut Connection {
        self.connections[number].as_mut().expect("it has an open end")
    }

    fn link_of(&mut self, connection: usize, side: usize) -> Link {
        let Pipe { from, to, .. } = self.connection(connection).pipes[side];
        self.link(from, to)
    }

    fn end_stream(&mut self, connection: usize, side: usize) {
        let arrival = self.draw_arrival();
        let pipe = &mut self.connection(connection).pipes[side];
        if !std::mem::replace(&mut pipe.has_ended, true) {
            pipe.send(&[], arrival, 0);
        }
    }

    fn close(&mut self, connection: usize, side: usize) {
        self.end_stream(connection, side);
        let refused_at = self.draw_arrival();
        let pipes = &mut self.connection(connection).pipes;
        let inbound = &mut pipes[1 - side];
        (inbound.refused_at, inbound.reader) = (Some(refused_at), None);
        inbound.wake();
        if pipes.iter().all(|pipe| pipe.refused_at.is_some()) {
            self.connections[connection] = None;
        }
    }

    fn stop_listening(&mut self, address: SocketAddr) {
        for connection in self.listeners.remove(&address).unwrap_or_default().connections {
            self.close(connection, 1);
        }
    }
}

impl Pipe {
    fn send(&mut self, bytes: &[u8], earliest: Nanos, transfer_time: Nanos) {
        let at = self.arrivals.back().map_or(earliest, |(last, _)| earliest.max(*last));
        self.bytes.extend(bytes);
        self.arrivals.push_back((at + transfer_time, bytes.len()));
        if let Some(reader) = self.reader.take() {
            timers::wake_at(self.arrivals[0].0, reader);
        }
    }

    /// Reads what has arrived by `time`. Now and then it stops in the middle of what was written.
    fn receive(&mut self, time: Nanos, buffer: &mut ReadBuf<'_>) {
        let mut room = buffer.remaining();
        if random::below(32) == 0 {
            room = room.min(1 + random::below(self.arrivals[0].1.max(1) as u64) as usize);
        }
        let mut count = 0;
        while let Some((_, length @ 1..)) = self.arrivals.front_mut().filter(|it| it.0 <= time)
            && count < room
        {
            let taken = (*length).min(room - count);
            (*length, count) = (*length - taken, count + taken);
            self.arrivals.pop_front_if(|(_, length)| *length == 0);
        }
        let (front, back) = self.bytes.as_slices();
        buffer.put_slice(&front[..count.min(front.len())]);
        buffer.put_slice(&back[..count.saturating_sub(front.len())]);
        self.bytes.drain(..count);
        if let Some(writer) = self.writer.take() {
            writer.wake();
        }
    }
}

impl TcpStream {
    pub async fn connect(address: SocketAddr) -> io::Result<Self> {
        let (from, to) =
            (NETWORK.with_borrow(|it| it.hosts[&madsim::plugin::node()]), address.ip());
        timers::sleep_until(NETWORK.with_borrow(Network::draw_arrival)).await;
        let is_cut = |it: &Network| it.link(from, to).cut_at.or(it.link(to, from).cut_at).is_some();
        while NETWORK.with_borrow(is_cut) {
            timers::sleep(REDIAL_PAUSE).await;
        }
        NETWORK.with_borrow_mut(|network| {
            let backlog =
                network.listeners.get_mut(&address).ok_or(ErrorKind::ConnectionRefused)?;
            let connection = network.connections.len();
            let pipes = [Pipe::new(from, to), Pipe::new(to, from)];
            network.connections.push(Some(Box::new(Connection { pipes, is_reset: false })));
            backlog.connections.push_back(connection);
            backlog.acceptor.take().into_iter().for_each(|acceptor| acceptor.wake());
            Ok(Self(Arc::new(End { connection, side: 0 })))
        })
    }

    pub fn set_nodelay(&self, _: bool) -> io::Result<()> {
        Ok(())
    }

    pub fn into_split(self) -> (Self, Self) {
        (self.clone(), self)
    }
}

impl AsyncRead for TcpStream {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        NETWORK.with_borrow_mut(|network| {
            let (now, side) = (timers::elapsed(), 1 - self.0.side);
            let cut_at = network.link_of(self.0.connection, side).cut_at.unwrap_or(Nanos::MAX);
            let connection = network.connection(self.0.connection);
            let pipe = &mut connection.pipes[side];
            match pipe.arrivals.front().map(|(at, _)| *at).filter(|at| *at <= cut_at) {
                _ if connection.is_reset => {
                    return Poll::Ready(Err(ErrorKind::ConnectionReset.into()));
                }
                Some(at) if at <= now => {
                    pipe.receive(now.min(cut_at), buffer);
                    return Poll::Ready(Ok(()));
                }
                Some(at) => timers::wake_at(at, context.waker().clone()),
                None => pipe.reader = Some(context.waker().clone()),
            }
            Poll::Pending
        })
    }
}

impl AsyncWrite for TcpStream {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        NETWORK.with_borrow_mut(|network| {
            let End { connection, side } = *self.0;
            let (link, arrival) = (network.link_of(connection, side), network.draw_arrival());
            let (window_bytes, now) = (network.window_bytes, timers::elapsed());
            let connection = network.connection(connection);
            if link.resets_per_thousand > 0 && random::below(1000) < link.resets_per_thousand.into()
            {
                probe::reached!("fault: reply lost");
                connection.reset();
            }
            let pipe = &mut connection.pipes[side];
            let refused_at = pipe.refused_at.filter(|_| link.cut_at.is_none());
            if connection.is_reset || pipe.has_ended || refused_at.is_some_and(|at| at <= now) {
                return Poll::Ready(Err(ErrorKind::BrokenPipe.into()));
            }
            let mut count = bytes.len().min(window_bytes.saturating_sub(pipe.bytes.len()));
            let transfer_time = link.bytes_per_second.map_or(0, |rate| {
                count = count.min(PACKET_BYTES);
                count as u64 * 1_000_000_000 / u64::from(rate.max(1))
            });
            if count > 0 {
                pipe.send(&bytes[..count], arrival, transfer_time);
            } else if !bytes.is_empty() {
                probe::reached!("writer held up by a full window");
                match refused_at {
                    Some(at) => timers::wake_at(at, context.waker().clone()),
                    None => pipe.writer = Some(context.waker().clone()),
                }
                return Poll::Pending;
            }
            Poll::Ready(Ok(count))
        })
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        NETWORK.with_borrow_mut(|network| network.end_stream(self.0.connection, self.0.side));
        Poll::Ready(Ok(()))
    }
}

/// For destructors, which may run when the simulation is over.
fn while_simulating(action: impl FnOnce(&mut Network)) {
    if madsim::time::TimeHandle::try_current().is_some() {
        NETWORK.with_borrow_mut(action);
    }
}

impl Drop for End {
    fn drop(&mut self) {
        while_simulating(|network| network.close(self.connection, self.side));
    }
}

impl TcpListener {
    /// It displaces any listener there, whose process has been killed and not yet cleared away.
    pub async fn bind(address: SocketAddr) -> io::Result<Self> {
        NETWORK.with_borrow_mut(|network| {
            network.stop_listening(address);
            network.listener_count += 1;
            let number = network.listener_count;
            network.listeners.insert(address, Backlog { listener: number, ..Backlog::default() });
            Ok(Self { address, number })
        })
    }

    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        Ok(self.address)
    }

    pub async fn accept(&self) -> io::Result<(TcpStream, SocketAddr)> {
        let accept = |context: &mut Context<'_>| {
            NETWORK.with_borrow_mut(|network| {
                let backlog = network.listeners.get_mut(&self.address).expect("it is bound");
                let Some(connection) = backlog.connections.pop_front() else {
                    backlog.acceptor = Some(context.waker().clone());
                    return Poll::Pending;
                };
                let from = SocketAddr::new(network.connection(connection).pipes[0].from, 0);
                Poll::Ready(Ok((TcpStream(Arc::new(End { connection, side: 1 })), from)))
            })
        };
        std::future::poll_fn(accept).await
    }
}

impl Drop for TcpListener {
    fn drop(&mut self) {
        while_simulating(|network| {
            if network.listeners.get(&self.address).is_some_and(|it| it.listener == self.number) {
                network.stop_listening(self.address);
            }
        });
    }
}
