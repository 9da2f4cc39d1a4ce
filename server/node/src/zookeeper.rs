//! The ZooKeeper port: as much of ZooKeeper as HBase's clients read to find the cluster.
//!
//! It is read-only and keeps no sessions. Packets have an `i32` length, and all integers are
//! big-endian.

use std::io;
use std::sync::Arc;

use basaltdb_runtime::net::{Listener, Stream};
use basaltdb_runtime::random;
use basaltdb_runtime::time::{self, Duration};
use bytes::{Buf, BufMut, Bytes, TryGetError};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::listen::{self, OPENING_TIMEOUT};
use crate::rpc::Service;
use crate::znodes::Znode;

const PACKET_BYTES_MAX: u32 = 16 << 10;
const SESSION_TIMEOUT_MS_MIN: i32 = 4_000;
const SESSION_TIMEOUT_MS_MAX: i32 = 90_000;

const EXISTS: i32 = 3;
const GET_DATA: i32 = 4;
const GET_CHILDREN: i32 = 8;
const PING: i32 = 11;
const GET_CHILDREN_WITH_STAT: i32 = 12;
const CLOSE_SESSION: i32 = -11;

const UNIMPLEMENTED: i32 = -6;
/// Clients try again after this one.
const TIMED_OUT: i32 = -7;
const NO_NODE: i32 = -101;

pub async fn serve_port(listener: Arc<Listener>, service: Arc<Service>) {
    listen::accept_for_ever(listener, |stream| serve(stream, service.clone())).await;
}

async fn serve(mut stream: Stream, service: Arc<Service>) -> io::Result<()> {
    let request = time::timeout(OPENING_TIMEOUT, read_packet(&mut stream)).await??;
    let (reply, session_timeout) = connect(request).map_err(cut_short)?;
    time::timeout(OPENING_TIMEOUT, write_packet(&mut stream, &reply)).await??;
    loop {
        let mut request = time::timeout(session_timeout, read_packet(&mut stream)).await??;
        let (xid, opcode) =
            (request.try_get_i32().map_err(cut_short)?, request.try_get_i32().map_err(cut_short)?);
        let answer = match opcode {
            PING | CLOSE_SESSION => Ok(Vec::new()),
            EXISTS | GET_DATA | GET_CHILDREN | GET_CHILDREN_WITH_STAT => {
                read_znode(opcode, &take_bytes(&mut request).map_err(cut_short)?, &service).await
            }
            _ => Err(UNIMPLEMENTED),
        };
        let mut reply = Vec::new();
        reply.put_i32(xid);
        reply.put_i64(0); // There are no transactions to number.
        reply.put_i32(*answer.as_ref().err().unwrap_or(&0));
        reply.extend(answer.unwrap_or_default());
        time::timeout(session_timeout, write_packet(&mut stream, &reply)).await??;
        if opcode == CLOSE_SESSION {
            return Ok(());
        }
    }
}

fn cut_short(_: TryGetError) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "a ZooKeeper packet is cut short")
}

async fn read_packet(stream: &mut Stream) -> io::Result<Bytes> {
    let length = stream.read_u32().await?;
    if length > PACKET_BYTES_MAX {
        let reason =
            format!("this is the ZooKeeper port, and a packet of {length} bytes exceeds its limit");
        return Err(io::Error::new(io::ErrorKind::InvalidData, reason));
    }
    let mut packet = vec![0; length as usize];
    stream.read_exact(&mut packet).await?;
    Ok(packet.into())
}

async fn write_packet(stream: &mut Stream, packet: &[u8]) -> io::Result<()> {
    let mut output = Vec::new();
    put_bytes(packet, &mut output);
    stream.write_all(&output).await?;
    stream.flush().await
}

fn take_bytes(input: &mut Bytes) -> Result<Bytes, TryGetError> {
    let requested = input.try_get_i32()?.max(0) as usize;
    let available = input.len();
    if requested <= available {
        Ok(input.split_to(requested))
    } else {
        Err(TryGetError { requested, available })
    }
}

fn put_bytes(bytes: &[u8], output: &mut Vec<u8>) {
    output.put_u32(bytes.len() as u32);
    output.put_slice(bytes);
}

/// Grants any session, new or resumed. Returns the reply and the session's timeout.
fn connect(mut request: Bytes) -> Result<(Vec<u8>, Duration), TryGetError> {
    let (_protocol, _last_transaction) = (request.try_get_i32()?, request.try_get_i64()?);
    let timeout_ms = request.try_get_i32()?.clamp(SESSION_TIMEOUT_MS_MIN, SESSION_TIMEOUT_MS_MAX);
    let (session, _password) = (request.try_get_u64()?, take_bytes(&mut request)?);
    let mut reply = Vec::new();
    reply.put_i32(0);
    reply.put_i32(timeout_ms);
    reply.put_u64(if session == 0 { random::u64() >> 1 | 1 } else { session });
    put_bytes(&[0; 16], &mut reply);
    // A client that sends the "read-only" flag expects one back. Set, it would make Java move on.
    reply.extend(request.first().map(|_| 0));
    Ok((reply, Duration::from_millis(timeout_ms as u64)))
}

/// The body of the reply, or ZooKeeper's error code.
async fn read_znode(opcode: i32, path: &[u8], service: &Service) -> Result<Vec<u8>, i32> {
    let znode = service.znode(&String::from_utf8_lossy(path)).await.map_err(|_| TIMED_OUT)?;
    let (data, children) = match znode.ok_or(NO_NODE)? {
        Znode::Parent(_) if opcode == GET_DATA => return Err(NO_NODE),
        Znode::Parent(children) | Znode::Folder(children) => (Vec::new(), children),
        Znode::Value(data) => (data, Vec::new()),
    };
    let mut body = Vec::new();
    match opcode {
        GET_DATA => put_bytes(&data, &mut body),
        GET_CHILDREN | GET_CHILDREN_WITH_STAT => {
            body.put_u32(children.len() as u32);
            children.iter().for_each(|child| put_bytes(child.as_bytes(), &mut body));
        }
        _ => {}
    }
    if opcode != GET_CHILDREN {
        // A Stat: transaction ids, times, versions and owner, then the two sizes, then one more id.
        body.put_bytes(0, 4 * 8 + 3 * 4 + 8);
        body.put_u32(data.len() as u32);
        body.put_u32(children.len() as u32);
        body.put_i64(0);
    }
    Ok(body)
}
