//! Scans.

use basaltdb_client::{Refusal, Row, Scan, Scanner};
use basaltdb_runtime::task;
use basaltdb_wire::{Call, Reply, ScanCall, ScanProgress, ScanReply};
use futures::{FutureExt, TryStreamExt};

use crate::mock::{Mock, Step, not_serving, patient, row, scan_reply};

async fn keys(scanner: Scanner) -> String {
    let rows: Vec<Row> = scanner.into_stream().try_collect().await.unwrap();
    rows.iter().map(|row| str::from_utf8(row.key()).unwrap()).collect()
}

fn more(rows: Vec<Row>, ends_mid_row: bool) -> Step {
    let reply = ScanReply { ends_mid_row, ..scan_reply(99, rows, ScanProgress::More) };
    Step::Answer(Reply::Scan(reply))
}

#[tokio::test]
async fn bounds_and_limits_hold_across_regions_in_both_directions() {
    let mock = Mock::start(2).await;
    mock.place(&[("", 0), ("c", 1), ("f", 0), ("m", 1)]);
    let table = mock.table(patient()).await;
    let (forward, reversed) = (Scan::new, || Scan::new().reversed());
    for (scan, expected) in [
        (forward(), "acempx"),
        (forward().start_at("").stop_before(""), "acempx"),
        (forward().start_after("a").stop_at("m"), "cem"),
        (forward().start_at("c").stop_before("m"), "ce"),
        (forward().limit(4), "acem"),
        (forward().limit(0), ""),
        (forward().prefix("m"), "m"),
        (forward().prefix([0xFF]), ""),
        (reversed(), "xpmeca"),
        (reversed().start_at("m").stop_before("c"), "me"),
        (reversed().start_after("m").stop_at("c"), "ec"),
        (reversed().prefix("c"), "c"),
        (reversed().limit(2), "xp"),
    ] {
        assert_eq!(keys(table.scan(scan.clone())).await, expected, "{scan:?}");
        assert_eq!(keys(table.scan(scan.rows_per_call(1))).await, expected);
    }
}

#[tokio::test]
async fn a_scan_resumes_after_its_last_row_whatever_interrupts_it() {
    for (scan, expected) in [(Scan::new(), "cemp"), (Scan::new().reversed(), "pmec")] {
        for fault in [Step::HangUp, not_serving(), Step::Refuse(Refusal::UnknownScanner(0))] {
            let mock = Mock::start(2).await;
            mock.script([Step::Succeed, Step::Succeed, fault]);
            let table = mock.table(patient()).await;
            let mut scanner = table.scan(scan.clone().limit(5).rows_per_call(1));
            scanner.next().await.unwrap().unwrap();
            mock.place(&[("", 1), ("e", 0), ("n", 1)]);
            assert_eq!(keys(scanner).await, expected);
        }
    }
}

#[tokio::test]
async fn pieces_are_stitched_across_heartbeats_and_a_half_row_is_read_anew() {
    let mock = Mock::start(1).await;
    mock.script([
        more(vec![row("a", &["1"])], true),
        more(vec![], false),
        more(vec![row("a", &["2"]), row("c", &["1"])], true),
        more(vec![row("m", &["1"])], false),
        more(vec![row("p", &["lost"])], true),
        Step::HangUp,
    ]);
    let rows = mock.table(patient()).await.scan(Scan::new()).collect().await.unwrap();
    let whole = [row("a", &["1", "2"]), row("c", &["1"]), row("m", &["1"])];
    assert_eq!(rows, [&whole[..], &[row("p", &["q"]), row("x", &["q"])]].concat());
    let fifth = mock.world().log[4].1.clone();
    assert!(matches!(fifth, Call::Scan(ScanCall::Next { scanner: 99, sequence: Some(3), .. })));
}

#[tokio::test]
async fn cancelling_the_wait_for_a_row_loses_none() {
    let mock = Mock::start(1).await;
    let table = mock.table(patient()).await;
    table.scan(Scan::new()).collect().await.unwrap();
    let mut scanner = table.scan(Scan::new().rows_per_call(1));
    let mut seen = Vec::<u8>::new();
    loop {
        match scanner.next().now_or_never().map(Result::unwrap) {
            Some(Some(row)) => seen.extend(row.key()),
            Some(None) => break,
            None => task::yield_now().await,
        }
    }
    assert_eq!(seen, b"acempx");
}

#[tokio::test]
async fn dropping_a_scanner_closes_it() {
    let mock = Mock::start(1).await;
    let table = mock.table(patient()).await;
    table.scan(Scan::new().rows_per_call(1)).next().await.unwrap();
    mock.wait_for_calls(3).await;
    assert_eq!(mock.world().log[2].1, Call::Scan(ScanCall::Close { scanner: 0 }));
}
