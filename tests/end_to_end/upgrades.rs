//! Folders and peers of other releases.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use tempfile::tempdir;

use crate::support::{Server, assert_contains, refusal, start_command, tool};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures");

/// `tests/fixtures/make` makes a fixture. Only one of an unreleased version may be made again.
#[test]
fn the_data_folder_of_every_release_opens() {
    let paths = std::fs::read_dir(FIXTURES).unwrap().map(|entry| entry.unwrap().path());
    let archives: Vec<_> = paths.filter(|it| it.extension().is_some_and(|it| it == "gz")).collect();
    assert!(!archives.is_empty());
    for archive in archives {
        println!("opening {}", archive.display());
        let folder = tempdir().unwrap();
        let mut tar = Command::new("tar");
        assert!(
            tar.arg("-C").arg(folder.path()).arg("-xzf").arg(archive).status().unwrap().success()
        );
        let server = Server::start(folder.path(), &[]);
        let rows = server.shell("scan 'shop:orders', VERSIONS => 3");
        let values: Vec<_> = rows.lines().filter_map(|line| line.split("value=").nth(1)).collect();
        let counter = r"\x00\x00\x00\x00\x00\x00\x00*";
        let logged = "only in the log";
        assert_eq!(values, [logged, "second", "first", r"\x00\xFF", "right", logged, counter]);
        assert_contains(&server.shell("describe_namespace 'shop'"), "fixture");
        assert_contains(&server.shell("list"), "2 row(s)");
        assert_contains(&server.shell("enable 'asleep'; get 'asleep', 'row'"), "value=kept");
        server.shell("put 'shop:orders', 'new', 'h:q', 'v'; flush 'shop:orders'");
        let (code, text) = tool(&["check", "--connect", &server.address]);
        assert_eq!(code, 0, "{text}");
    }
}

fn greeting(oldest: u16, newest: u16) -> Vec<u8> {
    let body = [&b"vers"[..], &oldest.to_le_bytes(), &newest.to_le_bytes()].concat();
    [&body[..], &crc32fast::hash(&body).to_le_bytes()].concat()
}

#[test]
fn a_node_says_which_versions_it_speaks_and_hangs_up_on_others() {
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path(), &[]);
    for preamble in [b"BsltRf", b"BsltJn"] {
        let (mut stream, mut reply) = (TcpStream::connect(&server.address).unwrap(), Vec::new());
        stream.write_all(&[&preamble[..], &greeting(900, 901)].concat()).unwrap();
        stream.read_to_end(&mut reply).unwrap();
        assert_eq!(reply, greeting(1, 1));
    }
}

#[test]
fn a_node_does_not_join_through_a_master_that_it_cannot_talk_to() {
    let master = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = master.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut stream in master.incoming().flatten() {
            drop(stream.write_all(&greeting(900, 901)).and(stream.read_to_end(&mut Vec::new())));
        }
    });
    let folder = tempdir().unwrap();
    let said = refusal(start_command(folder.path(), &["--masters", &address]));
    assert_contains(&said, &format!("master {address}: it speaks versions 900 to 901"));
    assert_contains(&said, "upgrade this node");
}
