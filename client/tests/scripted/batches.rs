//! Batches.

use basaltdb_client::model::Nonce;
use basaltdb_client::{Check, Error, Get, Operation, Outcome, Put, Refusal, RowMutations};
use basaltdb_wire::Reply;

use crate::mock::{Mock, Step, busy, patient, success, written};

/// The first letter of the name is the row.
fn put(name: &str) -> Operation {
    Put::new(&name[..1]).column("f", name, "v").into()
}

fn names(mock: &Mock) -> Vec<String> {
    let name = |operation: &Operation| match operation.as_write() {
        Some(write) => String::from_utf8_lossy(&write.mutations[0].edits[0].qualifier).into(),
        None => "get".to_owned(),
    };
    mock.operations().iter().map(|call| Vec::from_iter(call.iter().map(name)).join(" ")).collect()
}

fn answer(results: impl Into<Vec<Result<Outcome, Refusal>>>) -> Step {
    Step::Answer(Reply::Multi(vec![Ok(results.into())]))
}

#[tokio::test]
async fn each_server_gets_one_call_and_results_keep_their_order() {
    let mock = Mock::start(2).await;
    mock.place(&[("", 0), ("g", 1), ("p", 0)]);
    let atomic = RowMutations::new().with(Put::new("b").column("f", "b", "v"));
    let operations = [
        Get::new("z").into(),
        put("h"),
        atomic.when(Check::absent("f", "q")).into(),
        Operation::Exists(Get::new("c").into()),
        Get::new("a").into(),
    ];
    let results = mock.table(patient()).await.batch(operations.clone()).await;
    assert_eq!(results, operations.map(|operation| Ok(success(&operation))));
    assert_eq!(mock.nodes_called().len(), 2);
}

#[tokio::test]
async fn only_failed_items_are_sent_again_and_no_row_is_reordered() {
    let mock = Mock::start(1).await;
    let refusal = Refusal::InvalidArgument("no".into());
    mock.script([answer([Err(busy()), Ok(written()), Err(refusal.clone())])]);
    let operations =
        [put("a1"), put("b1"), put("a2"), Get::new("a").into(), put("c1"), Put::new("d").into()];
    let results = mock.table(patient()).await.batch(operations).await;
    assert_eq!(names(&mock), ["a1 b1 c1", "a1", "a2", "get"]);
    assert_eq!(mock.nonces()[0], mock.nonces()[3]);
    assert!(results[..4].iter().all(Result::is_ok));
    assert_eq!(results[4], Err(refusal.into()));
    assert!(matches!(results[5], Err(Error::Refused(_))));
}

#[tokio::test]
async fn doubt_is_kept_for_each_item_and_stops_later_writes_to_its_row() {
    let mock = Mock::start(1).await;
    let (unknown, refusal) =
        (Refusal::OutcomeUnknown("?".into()), Refusal::Unsupported("x".into()));
    mock.script([
        answer([Err(unknown.clone()), Err(busy()), Err(unknown)]),
        answer([Err(refusal.clone()), Err(refusal.clone()), Ok(written())]),
    ]);
    let operations = ["a1", "b1", "c1", "a2", "b2"].map(put);
    let results = mock.table(patient()).await.batch(operations).await;
    assert!(results[0].as_ref().unwrap_err().is_outcome_unknown());
    assert_eq!(
        results[1..],
        [Err(refusal.into()), Ok(written()), Err(Error::Skipped), Ok(written())]
    );
    assert_eq!(names(&mock), ["a1 b1 c1", "a1 b1 c1", "b2"]);
}

#[tokio::test]
async fn a_large_batch_goes_out_in_bounded_calls_and_follows_a_split() {
    let mock = Mock::start(2).await;
    let table = mock.table(patient()).await;
    table.get(Get::new("0")).await.unwrap();
    mock.place(&[("", 0), ("5", 1)]);
    let puts = (0..9000).map(|row| Put::new(row.to_string()).column("f", "q", "v"));
    assert_eq!(table.batch(puts).await, vec![Ok(written()); 9000]);
    assert!(mock.operations().iter().all(|call| call.len() <= 1024));
    // Servers can forget the beginning of the batch before its end.
    assert!(matches!(mock.nonces().last(), Some(Nonce::Sequenced { lowest_unanswered: 8193, .. })));
}

#[tokio::test]
async fn every_item_of_a_batch_for_an_unknown_table_says_so() {
    let mock = Mock::start(1).await;
    let table = mock.client(patient()).await.table("other".parse().unwrap());
    let error = Error::from(Refusal::TableNotFound("other".into()));
    assert_eq!(table.batch([put("a"), put("b")]).await, [Err(error.clone()), Err(error)]);
    assert_eq!(mock.world().lookup_count, 1);
}

/// A simulation found a batch of cold reads that outlasted every attempt, until its deadline.
#[tokio::test]
async fn a_request_that_got_no_reply_is_sent_again_in_halves() {
    let mock = Mock::start(1).await;
    mock.world().script.push_back(Step::HangUp);
    let puts = (0..100).map(|row| Put::new(row.to_string()).column("f", "q", "v"));
    assert_eq!(mock.table(patient()).await.batch(puts).await, vec![Ok(written()); 100]);
    assert_eq!(mock.operations().iter().map(Vec::len).collect::<Vec<_>>(), [100, 50, 50]);
}
