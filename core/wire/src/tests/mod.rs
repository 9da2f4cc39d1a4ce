//! Tests of the protocol as a whole, and what they share.

mod catalog;
mod dialects;
mod filters;
mod framing;
mod round_trips;

use std::time::Duration;

use basaltdb_model::{
    Cell, CellKind, Edit, KeyRange, Mutation, MutationKind, RegionInfo, Result, Row, ServerName,
};
use bytes::Bytes;

use crate::*;

fn region() -> RegionInfo {
    let range = KeyRange { start: "a,b".into(), end: "z".into() };
    RegionInfo { table: "ns:t".parse().unwrap(), range, id: 1_700_000_000_000 }
}

fn server() -> ServerName {
    ServerName { address: "node:16000".parse().unwrap(), start_code: 42 }
}

fn row(key: &str) -> Row {
    let (row, kind) = (key.as_bytes(), CellKind::Put);
    let cell = Cell { row, family: b"f", qualifier: b"q", timestamp: 7, kind, value: b"v" };
    Row::from_iter([cell])
}

/// Writes the cell of [`row`].
fn put(key: &'static str) -> Mutation {
    let (family, qualifier, value) = ("f".into(), "q".into(), "v".into());
    let edit = Edit { family, qualifier, timestamp: 7, kind: CellKind::Put, value };
    Mutation { edits: vec![edit], ..Mutation::new(MutationKind::Put, key.into()) }
}

/// Checks and strips the length of a single frame.
fn unframe(mut bytes: Vec<u8>) -> Bytes {
    let frame = bytes.split_off(4);
    assert_eq!(bytes, (frame.len() as u32).to_be_bytes());
    frame.into()
}

fn request(call: &Call) -> Bytes {
    let mut output = Vec::new();
    call.encode(1, Duration::from_secs(1), &mut output);
    unframe(output)
}

fn respond(responder: Responder, reply: Result<Reply>) -> Bytes {
    let mut output = Vec::new();
    responder.encode(reply, &mut output);
    unframe(output)
}

/// Sends a call to a server, checks what arrives, and brings back the reply.
fn exchange(call: &Call, codec: Codec, reply: Result<Reply>) -> Result<Payload> {
    let session = Session::new(call.service(), codec);
    let (responder, received) = session.decode_call(request(call)).unwrap();
    assert_eq!(received.as_ref(), Ok(call));
    Response::decode(respond(responder, reply)).unwrap().result
}
