//! Bytes that no client should send get a message, and harm nothing.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};

use basaltdb_wire::{Codec, Service, Session};
use tempfile::tempdir;

use crate::support::{Server, assert_contains, try_shell};

/// Sends `bytes`, and returns all that comes back.
fn exchange(address: &str, bytes: &[u8]) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.write_all(bytes).unwrap();
    stream.shutdown(Shutdown::Write).unwrap();
    let mut reply = Vec::new();
    // A door with no way to give a reason may reset the connection.
    drop(stream.read_to_end(&mut reply));
    String::from_utf8_lossy(&reply).into_owned()
}

fn after_opening(bytes: &[u8]) -> Vec<u8> {
    let mut output = Vec::new();
    Session::new(Service::Client, Codec::KeyValue).encode_opening("test", &mut output);
    [&output, bytes].concat()
}

/// A call to `method` with `body`, as its frame.
fn call(method: &str, body: &[u8]) -> Vec<u8> {
    let header = [&[0x08, 1, 0x1A, method.len() as u8], method.as_bytes(), &[0x20, 1]].concat();
    let frame = [&[header.len() as u8], &header[..], &[body.len() as u8], body].concat();
    [&(frame.len() as u32).to_be_bytes(), &frame[..]].concat()
}

#[test]
fn malformed_and_oversized_requests_are_told_why() {
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path(), &[]);
    server.shell("create 't', 'f'; put 't', 'row', 'f:q', 'kept'");
    let cases = [
        (b"GET / HTTP/1.1\r\n\r\n".to_vec(), "this port speaks HBase RPC"),
        (b"HBas\x00\x51".to_vec(), "does not support SASL authentication"),
        (after_opening(&u32::MAX.to_be_bytes()), "exceeds the limit of 268435456 bytes"),
        (after_opening(&[0, 0, 0, 3, 0x7F, 1, 2]), "malformed message"),
        (after_opening(&call("Get", &[0xFF; 9])), "malformed message"),
        (
            after_opening(&call("BulkLoadHFile", &[])),
            "does not support bulk loads of HFiles (the call ClientService.BulkLoadHFile)",
        ),
    ];
    for (bytes, cause) in cases {
        assert_contains(&exchange(&server.address, &bytes), cause);
    }
    for address in [&server.address, server.printed("zookeeper")] {
        for opening in [&b"BsltRf"[..], b"BsltJn", b"\0\0\0\x02", b""] {
            for filler in [0, 1, 0x7F, 0xFF] {
                exchange(address, &[opening, &[filler; 300]].concat());
            }
        }
    }
    let oversized = format!("put 't', 'row', 'f:q', '{}'", "x".repeat(10 << 20));
    let refused = try_shell(&server.address, &oversized);
    assert!(!refused.status.success());
    assert_contains(
        &String::from_utf8_lossy(&[refused.stdout, refused.stderr].concat()),
        "exceeds the limit",
    );
    assert_contains(&server.shell("scan 't'"), "value=kept\n1 row(s)");
}
