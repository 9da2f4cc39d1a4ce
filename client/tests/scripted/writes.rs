//! Nonces, and what an error says about a write.

use std::time::Duration;

use basaltdb_client::model::Nonce;
use basaltdb_client::{
    Check, ClientOptions, Delete, Error, Get, Increment, Operation, Put, Refusal, RowMutations,
};
use basaltdb_runtime::task;
use basaltdb_wire::Reply;

use crate::mock::{CLUSTER_TIME_MS, Mock, Step, busy, hasty, not_serving, patient};

fn put() -> Put {
    Put::new("r").column("f", "q", "v")
}

fn in_doubt() -> Step {
    Step::Refuse(Refusal::OutcomeUnknown("the leader changed".into()))
}

fn disabled() -> Refusal {
    Refusal::TableNotEnabled("t".into())
}

/// Each nonce's number and lowest unanswered number.
fn numbers(mock: &Mock) -> Vec<(u64, u64)> {
    let numbers = |nonce| match nonce {
        Nonce::Sequenced { number, lowest_unanswered, .. } => (number, lowest_unanswered),
        Nonce::Random { .. } => panic!("Basalt got a random nonce"),
    };
    mock.nonces().into_iter().map(numbers).collect()
}

#[tokio::test]
async fn every_attempt_carries_the_same_nonce_and_a_success_clears_the_doubt() {
    let mock = Mock::start(1).await;
    mock.script([Step::HangUp, in_doubt(), not_serving(), Step::Refuse(busy())]);
    mock.table(patient()).await.put(put()).await.unwrap();
    let nonces = mock.nonces();
    assert_eq!(nonces, [nonces[0]; 5]);
    let Nonce::Sequenced { number: 1, lowest_unanswered: 1, issued_ms, .. } = nonces[0] else {
        panic!("{nonces:?}");
    };
    assert!(issued_ms >= CLUSTER_TIME_MS);
}

#[tokio::test]
async fn a_refusal_means_not_applied_only_if_no_attempt_was_in_doubt() {
    let mock = Mock::start(1).await;
    let table = mock.table(patient()).await;
    mock.script([not_serving(), Step::Refuse(busy()), Step::Refuse(disabled())]);
    assert_eq!(table.put(put()).await, Err(Error::Refused(disabled())));

    let garbled = Step::Answer(Reply::Flag(true));
    for doubt in [Step::HangUp, in_doubt(), garbled] {
        mock.script([doubt, not_serving(), Step::Refuse(disabled())]);
        assert!(table.put(put()).await.unwrap_err().is_outcome_unknown());
        assert!(mock.world().script.is_empty());
    }
}

#[tokio::test]
async fn a_table_that_vanishes_after_a_lost_reply_leaves_the_outcome_unknown() {
    let mock = Mock::start(1).await;
    let table = mock.table(patient()).await;
    table.put(put()).await.unwrap();
    mock.world().regions.clear();
    mock.script([Step::HangUp]);
    assert!(table.put(put()).await.unwrap_err().is_outcome_unknown());
    assert_eq!(table.put(put()).await, Err(Refusal::TableNotFound("t".into()).into()));
}

#[tokio::test]
async fn the_deadline_means_not_applied_only_if_no_attempt_was_in_doubt() {
    let mut mock = Mock::start(2).await;
    // The pause after the first attempt fits before the deadline, and the next does not.
    let pause = Duration::from_millis(400);
    let options = ClientOptions { backoff_min: pause, backoff_max: 2 * pause, ..hasty() };
    let table = mock.table(options).await;
    table.put(put()).await.unwrap();
    for (first, is_unknown) in [(Step::Refuse(busy()), false), (in_doubt(), true)] {
        mock.world().script = [first, Step::Refuse(busy())].into();
        assert_eq!(table.put(put()).await.unwrap_err().is_outcome_unknown(), is_unknown);
    }

    mock.kill(1);
    mock.place(&[("", 1)]);
    let error = mock.table(hasty()).await.put(put()).await.unwrap_err();
    assert!(matches!(&error, Error::Unavailable { cause, .. } if cause.contains("cannot connect")));
}

#[tokio::test]
async fn silence_leaves_a_write_in_doubt_but_not_a_read() {
    let mock = Mock::start(1).await;
    let table = mock.table(hasty()).await;
    table.put(put()).await.unwrap();
    mock.script([Step::StaySilent, Step::StaySilent]);
    let (write, read) = tokio::join!(table.put(put()), table.get(Get::new("r")));
    assert!(write.unwrap_err().is_outcome_unknown());
    assert!(matches!(read, Err(Error::Unavailable { .. })));
}

#[tokio::test]
async fn a_forgotten_nonce_is_final_and_unknown() {
    let mock = Mock::start(1).await;
    mock.script([Step::Refuse(Refusal::NonceForgotten)]);
    assert!(mock.table(patient()).await.put(put()).await.unwrap_err().is_outcome_unknown());
    assert_eq!(mock.nonces().len(), 1);
}

#[tokio::test]
async fn a_write_holds_back_the_lowest_unanswered_number_until_it_is_cancelled() {
    let mock = Mock::start(1).await;
    let table = mock.table(patient()).await;
    mock.script([Step::StaySilent]);
    let mut stuck = Box::pin(table.put(put()));
    tokio::select! {
        result = &mut stuck => panic!("{result:?}"),
        () = mock.wait_for_calls(1) => {}
    }
    table.put(put()).await.unwrap();
    drop(stuck);
    table.put(put()).await.unwrap();
    assert_eq!(numbers(&mock), [(1, 1), (2, 1), (3, 3)]);
}

#[tokio::test]
async fn concurrent_writes_share_one_connection_and_one_lookup() {
    let mock = Mock::start(1).await;
    let table = mock.table(patient()).await;
    let write = |table: basaltdb_client::Table| async move {
        table.put(Put::new("r").column("f", "q", vec![0; 100_000])).await
    };
    let tasks: Vec<_> = (0..200).map(|_| task::spawn(write(table.clone()))).collect();
    for task in tasks {
        task.await.unwrap();
    }
    let mut issued: Vec<_> = numbers(&mock).into_iter().map(|(number, _)| number).collect();
    issued.sort();
    assert_eq!(issued, Vec::from_iter(1..=200));
    let world = mock.world();
    assert_eq!((world.data_connection_count, world.lookup_count), (1, 1));
}

#[tokio::test]
async fn hbase_gets_nonces_on_increments_and_no_second_copy_of_a_write_that_reads() {
    let mock = Mock::start(1).await;
    mock.world().is_hbase = true;
    let table = mock.table(patient()).await;
    mock.script([Step::HangUp, Step::Succeed, Step::HangUp]);
    table.put(put()).await.unwrap();
    table.increment(Increment::new("r").column("f", "n", 1)).await.unwrap();
    let nonces = mock.nonces();
    assert!(matches!(nonces[..], [first @ Nonce::Random { .. }, second] if first == second));

    let conditional = RowMutations::new().when(Check::absent("f", "q")).with(put());
    let newest = Delete::new("r").newest_version("f", "q");
    for operation in [Operation::from(conditional), newest.into()] {
        mock.world().log.clear();
        mock.script([Step::Refuse(busy()), Step::HangUp]);
        assert!(table.execute(operation).await.unwrap_err().is_outcome_unknown());
        assert_eq!(mock.nodes_called().len(), 2);
    }
}

#[tokio::test]
async fn an_invalid_write_is_refused_unsent() {
    let mock = Mock::start(1).await;
    let table = mock.table(patient()).await;
    let value = basaltdb_client::Bytes::from(vec![0; 9 << 20]);
    let huge = (0..30).fold(Put::new("r"), |put, n| put.column("f", [n], value.clone()));
    let long_family = Put::new("r").column("f".repeat(257), "q", "v");
    for put in [Put::new("r"), Put::new("").column("f", "q", "v"), long_family, huge] {
        assert!(matches!(table.put(put).await, Err(Error::Refused(Refusal::InvalidArgument(_)))));
    }
    assert!(mock.world().log.is_empty());
}
