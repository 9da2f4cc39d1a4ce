//! Batches as Java sends them, with many operations on one row, and writes that compute much.

use std::time::Duration;

use basaltdb_testkit::Basalt;
use basaltdb_testkit::client::{
    Append, Delete, Error, Get, Increment, Operation, Outcome, Put, Refusal, Row, RowMutations,
    Table,
};
use basaltdb_wire::{
    Call, Codec, FrameReader, RegionBatch, RegionName, Response, Service, Session,
};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

const LARGE_BYTES: usize = 8 << 20;

async fn start() -> (Basalt, Table) {
    // Room for replies, so that it is the limits of a batch that these tests meet.
    let basalt = Basalt::start_with(1, |it| it.calls.single_bytes_max = 1 << 30).unwrap();
    let table = basalt.create_table("t", ["f"]).await.unwrap();
    table.put(Put::new("r").column("f", "text", "old")).await.unwrap();
    (basalt, table)
}

/// Sends one Multi and does not retry. The client would send a row's writes one at a time.
async fn multi(basalt: &Basalt, operations: &[Operation]) -> Vec<Result<Row, Refusal>> {
    let admin = basalt.client().await.unwrap().admin();
    let location = admin.regions(&"t".parse().unwrap()).await.unwrap().remove(0);
    let region = RegionName::of(&location.region);
    let batches = vec![RegionBatch { region, operations: operations.iter().collect() }];
    let mut request = Vec::new();
    Session::new(Service::Client, Codec::KeyValue).encode_opening("test", &mut request);
    Call::Multi(batches.clone()).encode(1, Duration::from_secs(600), &mut request);
    let mut stream = TcpStream::connect(location.server.address.to_string()).await.unwrap();
    stream.write_all(&request).await.unwrap();
    let frame = FrameReader::for_responses(stream).next().await.unwrap().unwrap();
    let payload = Response::decode(frame).unwrap().result.unwrap();
    let outcomes = payload.into_outcomes(&batches).unwrap();
    outcomes.into_iter().map(|outcome| outcome.map(Outcome::into_row)).collect()
}

fn add(column: &str) -> Increment {
    Increment::new("r").column("f", column.to_owned(), 1)
}

fn count(row: &Row) -> i64 {
    i64::from_be_bytes(row.cells().next().unwrap().value.try_into().unwrap())
}

#[tokio::test]
async fn a_long_batch_counts_on_one_cell() {
    let (basalt, _) = start().await;
    let mut total = 0;
    for length in [2_000, 20_000] {
        let results = multi(&basalt, &vec![add("n").into(); length]).await;
        assert_eq!(results.len(), length);
        for result in results {
            total += 1;
            assert_eq!(count(&result.unwrap()), total);
        }
    }
}

#[tokio::test]
async fn a_write_that_fails_halfway_leaves_nothing_for_the_next_to_build_on() {
    let (basalt, _) = start().await;
    let failing = RowMutations::new().with(add("n")).with(add("text"));
    let round = [vec![Operation::from(add("n")); 100], vec![failing.into()]].concat();
    let results = multi(&basalt, &[&round[..], &round, &round].concat()).await;
    assert!(results.iter().flatten().map(count).eq(1..=300), "{results:?}");
}

#[tokio::test]
async fn deletes_of_the_newest_version_see_a_wide_put_in_their_own_write() {
    let (_basalt, table) = start().await;
    let columns = || (0..2000).map(|column| column.to_string());
    let put = columns().fold(Put::new("w"), |put, column| put.column_at("f", column, 5, "v"));
    let deletes = columns().skip(1).map(|column| Delete::new("w").newest_version("f", column));
    table
        .mutate_row(deletes.fold(RowMutations::new().with(put), RowMutations::with))
        .await
        .unwrap();
    assert_eq!(table.get(Get::new("w")).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_small_write_that_computes_too_much_is_refused_whole() {
    let (_basalt, table) = start().await;
    table.put(Put::new("a").column("f", "q", vec![0; LARGE_BYTES])).await.unwrap();
    let once = |append: Append| append.column("f", "q", "x");
    let repeated = (0..50).fold(Append::new("a"), |append, _| once(append));
    let several = (0..50).fold(RowMutations::new(), |all, _| all.with(once(Append::new("a"))));
    for write in [RowMutations::new().with(repeated), several] {
        let error = table.mutate_row(write).await.unwrap_err();
        assert!(matches!(error, Error::Refused(Refusal::InvalidArgument(_))), "{error}");
        assert!(error.to_string().contains("limit of 33554432 bytes"), "{error}");
    }
    let row = table.append(once(Append::new("a"))).await.unwrap();
    assert_eq!(row.value("f", "q").unwrap().len(), LARGE_BYTES + 1);
}

#[tokio::test]
async fn what_does_not_fit_in_a_reply_is_to_be_sent_again() {
    let (basalt, table) = start().await;
    table.put(Put::new("a").column("f", "q", vec![0; LARGE_BYTES])).await.unwrap();
    let gets = vec![Operation::from(Get::new("a")); 10];
    let appends = vec![Operation::from(Append::new("a").column("f", "q", "x")); 6];
    for (operations, fitting) in [(&gets, 8), (&appends, 4)] {
        let results = multi(&basalt, operations).await;
        let errors: Vec<_> = results.into_iter().map(Result::err).collect();
        assert_eq!(errors[..fitting], vec![None; fitting]);
        assert_eq!(errors[fitting..], vec![Some(Refusal::ReplyFull); 2]);
    }
    for result in table.batch(gets).await {
        assert_eq!(result.unwrap().into_row().value("f", "q").unwrap().len(), LARGE_BYTES + 4);
    }
}

#[tokio::test]
async fn a_get_sees_its_batchs_puts_only_after_an_increment() {
    let (basalt, _) = start().await;
    let get = || Operation::from(Get::new("r"));
    let put = Put::new("r").column("f", "text", "new");
    let results = multi(&basalt, &[get(), put.into(), get(), add("n").into(), get()]).await;
    let text = |index: usize| results[index].as_ref().unwrap().value("f", "text").unwrap();
    assert_eq!([text(0), text(2), text(4)], [b"old", b"old", b"new"]);
}
