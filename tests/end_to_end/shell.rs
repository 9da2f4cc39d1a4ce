//! A user's first session, through the shell.

use rustix::process::Signal;
use tempfile::tempdir;

use crate::support::{Server, assert_contains, basalt, eventually, try_shell};

#[test]
fn rows_outlive_a_stop_and_a_kill() {
    let folder = tempdir().unwrap();
    let mut server = Server::start(folder.path(), &[]);
    server
        .shell("create 'sales', 'cf', SPLITS => ['b']\nput 'sales', 'a#1', 'cf:amount', '100', 7");
    for (signal, row) in [(Signal::TERM, "b#1"), (Signal::KILL, "b#2")] {
        server.shell(&format!("put 'sales', '{row}', 'cf:amount', \"\\x00\\xD2\", 8"));
        assert_eq!(server.stop(signal).success(), signal == Signal::TERM);
        server = Server::start(folder.path(), &[]);
    }
    let expected = "ROW  COLUMN+CELL
 a#1 column=cf:amount, timestamp=1970-01-01T00:00:00.007, value=100
 b#1 column=cf:amount, timestamp=1970-01-01T00:00:00.008, value=\\x00\\xD2
 b#2 column=cf:amount, timestamp=1970-01-01T00:00:00.008, value=\\x00\\xD2
3 row(s)
";
    assert_eq!(server.shell("scan 'sales'"), expected);
}

#[test]
fn a_table_goes_through_its_life() {
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path(), &[]);
    let failure = |script| {
        let output = try_shell(&server.address, script);
        assert!(!output.status.success(), "{script}");
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    server.shell("create 't', {NAME => 'f', VERSIONS => 3}, 'g'");
    assert_contains(&failure("create 't', 'f'"), "Table already exists: t!");
    server.shell(
        "put 't', 'a', 'f:q', 'old', 1; put 't', 'a', 'f:q', 'new', 2; put 't', 'z', 'g:q', 'last'",
    );
    assert_contains(&failure("put 't', 'a', 'h:q', 'v'"), "column family h does not exist");
    assert_contains(&server.shell("delete 't', 'a', 'f:q'; get 't', 'a'"), "value=old\n1 row(s)");
    assert_contains(
        &server.shell("incr 't', 'n', 'f:c', 5; incr 't', 'n', 'f:c'"),
        "COUNTER VALUE = 6",
    );
    assert_contains(&failure("incr 't', 'a', 'f:q'"), "Field is not a long, it's 3 bytes wide");
    assert_contains(&server.shell("split 't', 'm'; list_regions 't'"), "2 rows");
    assert_contains(&server.shell("deleteall 't', 'a'; count 't'"), "2 row(s)");
    assert_contains(
        &server.shell("status"),
        "1 active master, 0 backup masters, 1 servers, 0 dead, 2.0000 average load",
    );

    assert_contains(&failure("drop 't'"), "Disable it first");
    assert_contains(&failure("disable 't'; get 't', 'z'"), "Table t is disabled!");
    assert_contains(&server.shell("enable 't'; get 't', 'z'"), "value=last");
    assert_contains(&server.shell("disable 't'; drop 't'; list"), "0 row(s)");
    assert_contains(&failure("get 't', 'z'"), "Unknown table t!");
    eventually("the dropped table's files are deleted", || {
        folder.path().join("files").read_dir().unwrap().count() == 0
    });
    assert_contains(&server.shell("create 't', 'f'; scan 't'"), "0 row(s)");
}

#[test]
fn a_table_in_a_namespace_is_altered_described_and_truncated() {
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path(), &[]);
    let script =
        "create_namespace 'n', {'a' => 1}; alter_namespace 'n', {METHOD => 'set', 'b' => 2}
        describe_namespace 'n'; list_namespace
        create 'n:t', {NAME => 'f', VERSIONS => 3}, 'g', SPLITS => ['m']; put 'n:t', 'r', 'f:q', 'v'
        alter 'n:t', {NAME => 'f', TTL => 86400}, {'delete' => 'g'}, {METADATA => {'k' => 'v'}}
        flush 'n:t'; major_compact 'n:t'; truncate_preserve 'n:t'; count 'n:t'
        describe 'n:t'; list_namespace_tables 'n'";
    let expected = "DESCRIPTION\n{NAME => 'n', a => '1', b => '2'}\nQuota is disabled
NAMESPACE\ndefault\nhbase\nn\n3 row(s)
Created table n:t
Updating all regions with the new schema...\n2/2 regions updated.\nDone.
Truncating 'n:t' table (it may take a while):\nDisabling table...\nTruncating table...
0 row(s)\n=> 0
Table n:t is ENABLED
n:t, {TABLE_ATTRIBUTES => {METADATA => {'k' => 'v'}}}
COLUMN FAMILIES DESCRIPTION
{NAME => 'f', INDEX_BLOCK_ENCODING => 'NONE', VERSIONS => '3', KEEP_DELETED_CELLS => 'FALSE', \
DATA_BLOCK_ENCODING => 'NONE', TTL => '86400 SECONDS (1 DAY)', MIN_VERSIONS => '0', \
REPLICATION_SCOPE => '0', BLOOMFILTER => 'ROW', IN_MEMORY => 'false', COMPRESSION => 'NONE', \
BLOCKCACHE => 'true', BLOCKSIZE => '65536 B (64KB)'}

1 row(s)\nQuota is disabled
TABLE\nt\n1 row(s)\n=> [\"t\"]
";
    assert_eq!(server.shell(script), expected);
}

#[test]
fn cells_expire_with_no_write_to_move_the_time() {
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path(), &[]);
    server.shell("create 't', {NAME => 'f', TTL => 1}, 'g'; put 't', 'r', 'g:q', 'stays'; put 't', 'r', 'f:q', 'goes'");
    eventually("the cell has expired", || !server.shell("get 't', 'r'").contains("goes"));
    assert_contains(&server.shell("get 't', 'r'"), "value=stays");
}

#[test]
fn the_benchmark_loads_and_checks_a_table_larger_than_memory() {
    let folder = tempdir().unwrap();
    let options = ["--memory", "32MiB", "--region-size", "8MiB"];
    let bench = |server: &Server, jobs: &[&str]| {
        let mut command = basalt(&[
            "bench",
            "--connect",
            &server.address,
            "--rows",
            "40000",
            "--regions",
            "1",
            "--clients",
            "4",
        ]);
        let output = command.args(["--duration", "1"]).args(jobs).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    let server = Server::start(folder.path(), &options);
    assert_contains(&bench(&server, &[]), "p99");
    server.stop(Signal::KILL);
    bench(&Server::start(folder.path(), &options), &["--jobs", "verify"]);
}
