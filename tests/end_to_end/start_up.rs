//! Options, and folders and ports that a node must refuse without harming them.

use std::collections::BTreeMap;
use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};

use basaltdb_model::codec;
use rustix::process::Signal;
use tempfile::tempdir;

use crate::support::{Server, assert_contains, basalt, refusal, start_command};

const FILL: &str = "create 't', 'f'; put 't', 'row', 'f:q', 'kept'";

fn assert_kept(server: &Server) {
    assert_contains(&server.shell("get 't', 'row'"), "value=kept");
}

fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| {
            if path.is_dir() {
                contents(&path)
            } else {
                [(path.clone(), fs::read(path).unwrap())].into()
            }
        })
        .collect()
}

fn filled_folder() -> tempfile::TempDir {
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path(), &[]);
    server.shell(FILL);
    assert!(server.stop(Signal::TERM).success());
    folder
}

/// Starts a node that must be refused, and must leave its folder as it was.
fn harmless_refusal(folder: &Path, arguments: &[&str]) -> String {
    let before = contents(folder);
    let message = refusal(start_command(folder, arguments));
    assert!(before == contents(folder), "the folder was changed");
    message
}

#[test]
fn a_port_in_use_is_named_with_its_option() {
    let (folder, holder) = (filled_folder(), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = holder.local_addr().unwrap().port().to_string();
    for option in ["--port", "--zookeeper-port"] {
        let message = harmless_refusal(folder.path(), &[option, &port]);
        assert_contains(
            &message,
            &format!("cannot listen on 127.0.0.1:{port}: Address already in use"),
        );
        assert_contains(&message, option);
    }
    assert_kept(&Server::start(folder.path(), &[]));
}

#[test]
fn a_locked_folder_is_refused_and_its_node_goes_on() {
    let folder = filled_folder();
    let server = Server::start(folder.path(), &[]);
    assert_contains(
        &refusal(start_command(folder.path(), &[])),
        "locked by another running Basalt",
    );
    assert_kept(&server);
}

#[test]
fn another_programs_folder_is_refused() {
    for (name, cause) in
        [("notes.txt", "it holds \"notes.txt\""), ("IDENTITY", "another program's")]
    {
        let folder = tempdir().unwrap();
        fs::write(folder.path().join(name), "not ours").unwrap();
        assert_contains(&harmless_refusal(folder.path(), &[]), cause);
        assert_contains(&harmless_refusal(folder.path(), &["--nodes", "3"]), name);
    }
}

#[test]
fn another_clusters_folder_is_refused() {
    let (folder, other_folder) = (filled_folder(), tempdir().unwrap());
    let other = Server::start(other_folder.path(), &[]);
    assert_contains(
        &harmless_refusal(folder.path(), &["--masters", &other.address]),
        "belongs to cluster",
    );
    assert_kept(&Server::start(folder.path(), &[]));
}

#[test]
fn a_folder_of_a_newer_format_is_refused() {
    let folder = filled_folder();
    let path = folder.path().join("IDENTITY");
    let mut identity = fs::read(&path).unwrap();
    let body = identity.iter().position(|byte| *byte == b'\n').unwrap() + 1;
    identity.truncate(body);
    identity.push(codec::VERSION + 1);
    identity.extend(crc32fast::hash(&identity[body..]).to_le_bytes());
    fs::write(&path, identity.repeat(2)).unwrap();
    assert_contains(&harmless_refusal(folder.path(), &[]), "run a newer Basalt");
}

#[test]
fn a_damaged_or_missing_log_is_refused() {
    let folder = filled_folder();
    let (path, mut segment) = contents(&folder.path().join("wal"))
        .into_iter()
        .find(|(path, _)| path.ends_with("0000000000000001.log"))
        .unwrap();
    segment[600] ^= 1;
    fs::write(path, segment).unwrap();
    assert_contains(&harmless_refusal(folder.path(), &[]), "0000000000000001.log: it is damaged");
    fs::remove_dir_all(folder.path().join("wal")).unwrap();
    assert_contains(&harmless_refusal(folder.path(), &[]), "log (wal/) is missing");
}

#[test]
fn an_address_beyond_loopback_needs_consent() {
    let folder = tempdir().unwrap();
    assert_contains(&harmless_refusal(folder.path(), &["--listen", "0.0.0.0"]), "add --insecure");
}

#[test]
fn a_flag_outranks_a_variable_which_outranks_the_file() {
    let folder = tempdir().unwrap();
    let start = |flags: &[&str]| {
        let mut command = basalt(&["start", "--config", "basalt.toml"]);
        command.args(flags).current_dir(folder.path());
        command
    };
    let settings = "\u{feff}data = 'from-file'\r\nport = 0\r\nzookeeper-port = 'off'\r\nmasters = []\r\nmemory = '64MiB'";
    fs::write(folder.path().join("basalt.toml"), settings).unwrap();
    let server = Server::run(start(&[]));
    assert_eq!(server.printed("data"), "from-file");
    assert!(server.printed.iter().all(|line| !line.contains("zookeeper")));
    for (flags, expected) in [(&[][..], "from-variable"), (&["--data", "from-flag"], "from-flag")] {
        let mut command = start(flags);
        command.env("BASALT_DATA", "from-variable");
        assert_eq!(Server::run(command).printed("data"), expected);
    }
    fs::write(folder.path().join("basalt.toml"), "prot = 0").unwrap();
    assert_contains(&refusal(start(&[])), "unknown key \"prot\"");
}
