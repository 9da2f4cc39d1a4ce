//! Clients that are slow, many or greedy, and the others beside them.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use basaltdb_client::{Client, ClientOptions, Get, Operation, Put, Scan, Table};
use basaltdb_wire::{Call, Codec, RegionName, Service, Session};
use tempfile::tempdir;

use crate::support::{Server, assert_contains, eventually};

fn connect(server: &Server, service: Service) -> TcpStream {
    let (mut stream, mut opening) = (TcpStream::connect(&server.address).unwrap(), Vec::new());
    stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
    Session::new(service, Codec::KeyValue).encode_opening("test", &mut opening);
    stream.write_all(&opening).unwrap();
    stream
}

fn request(region: &RegionName, operation: Operation) -> Vec<u8> {
    let mut frame = Vec::new();
    let call = Call::Single { region: region.clone(), operation };
    call.encode(7, Duration::from_secs(120), &mut frame);
    frame
}

fn get(region: &RegionName, row: &'static str) -> Vec<u8> {
    request(region, Operation::Get(Get::new(row).into()))
}

fn put(region: &RegionName, row: &'static str, bytes: usize) -> Vec<u8> {
    request(region, Put::new(row).column("f", "q", vec![b'x'; bytes]).into())
}

/// `None` if the server has closed the connection.
fn reply(stream: &mut TcpStream) -> Option<String> {
    let mut length = [0; 4];
    stream.read_exact(&mut length).ok()?;
    let mut frame = vec![0; u32::from_be_bytes(length) as usize];
    stream.read_exact(&mut frame).ok()?;
    Some(String::from_utf8_lossy(&frame).into_owned())
}

async fn prepare(server: &Server) -> (Table, RegionName) {
    server.shell("create 't', 'f'; put 't', 'small', 'f:q', 'kept'");
    let address = server.address.parse().unwrap();
    let client = Client::connect([address], ClientOptions::default()).await.unwrap();
    let table = client.table("t".parse().unwrap());
    let regions = client.admin().regions(table.name()).await.unwrap();
    (table, RegionName::of(&regions[0].region))
}

#[tokio::test(flavor = "multi_thread")]
async fn senders_that_stall_are_dropped_or_refused_and_others_are_served() {
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path(), &["--memory", "64MiB"]);
    let (table, region) = prepare(&server).await;
    let large = put(&region, "stalled", 400_000);
    let (start, rest) = large.split_at(1000);
    let mut stalled: Vec<_> = (0..100).map(|_| connect(&server, Service::Client)).collect();
    stalled.iter_mut().for_each(|stream| stream.write_all(start).unwrap());
    assert_contains(&server.shell("put 't', 'other', 'f:q', 'v'; count 't'"), "2 row(s)");
    table.put(Put::new("large").column("f", "q", vec![1; 400_000])).await.unwrap();

    // The last to be granted memory may keep it, once nobody else asks for any.
    let mut fates = (0, 0);
    for stream in &mut stalled {
        stream.set_read_timeout(Some(Duration::from_secs(2))).unwrap();
        match stream.peek(&mut [0]) {
            Ok(0) => fates.0 += 1,
            Ok(_) => {
                stream.set_read_timeout(None).unwrap();
                assert_contains(&reply(stream).unwrap(), "CallQueueTooBigException");
                stream.write_all(&[rest, &get(&region, "small")].concat()).unwrap();
                assert_contains(&reply(stream).unwrap(), "kept");
                fates.1 += 1;
            }
            Err(_) => {}
        }
    }
    assert!(fates.0 > 0 && fates.1 > 0, "dropped and refused: {fates:?}");
    assert!(table.get(Get::new("stalled")).await.unwrap().is_empty());
}

#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
async fn clients_that_never_read_stay_within_the_budget_and_others_are_served() {
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path(), &["--memory", "128MiB"]);
    let (table, region) = prepare(&server).await;
    table.put(Put::new("large").column("f", "q", vec![1; 1 << 20])).await.unwrap();
    // Together they ask for 1,200 MiB.
    let mut deaf: Vec<_> = (0..40).map(|_| connect(&server, Service::Client)).collect();
    for stream in &mut deaf {
        stream.write_all(&get(&region, "large").repeat(30)).unwrap();
    }
    deaf.iter().for_each(|stream| drop(stream.peek(&mut [0])));
    assert_contains(&server.shell("get 't', 'small'"), "value=kept");
    assert_eq!(table.get(Get::new("large")).await.unwrap().value("f", "q").unwrap().len(), 1 << 20);
    assert_eq!(table.scan(Scan::new()).collect().await.unwrap().len(), 2);
    let peak_mib = server.peak_memory_mib();
    assert!(peak_mib <= 128, "the node took {peak_mib} MiB");
}

#[tokio::test(flavor = "multi_thread")]
async fn what_is_too_large_for_the_budget_is_refused_for_good() {
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path(), &["--memory", "64MiB"]);
    let (table, _) = prepare(&server).await;
    let column = |put: Put, name| put.column("f", name, vec![1; 9 << 20]);
    let whole = ["a", "b", "c", "d"].into_iter().fold(Put::new("wide"), column);
    assert_contains(&table.put(whole).await.unwrap_err().to_string(), "--memory");
    for name in ["a", "b", "c", "d"] {
        table.put(column(Put::new("wide"), name)).await.unwrap();
    }
    assert_contains(&table.get(Get::new("wide")).await.unwrap_err().to_string(), "in pieces");
    assert_eq!(table.scan(Scan::new()).collect().await.unwrap()[1].len(), 4);
}

#[tokio::test(flavor = "multi_thread")]
async fn too_many_clients_do_not_keep_out_an_operator() {
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path(), &["--memory", "32MiB"]);
    let (_, region) = prepare(&server).await;
    let seat = || {
        let mut stream = connect(&server, Service::Client);
        stream.write_all(&get(&region, "small")).ok()?;
        reply(&mut stream).map(|_| stream)
    };
    let mut seated: Vec<_> = (0..300).filter_map(|_| seat()).collect();
    assert!(seated.len() <= 256 && seated.len() > 200, "{} were let in", seated.len());
    assert_contains(&server.shell("status"), "1 active master");
    seated.pop();
    eventually("a place is free", || seat().is_some());
}
