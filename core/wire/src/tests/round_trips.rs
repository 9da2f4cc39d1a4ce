//! What one side encodes the other decodes, and no damage on the way causes a panic.

use std::ops::Bound;

use basaltdb_model::{
    Comparison, Condition, Get, Nonce, RowWrite, Scan, Selection, TimeRange, WriteOutcome,
};
use proptest::collection::{btree_map, btree_set, vec};
use proptest::option;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::*;

fn bytes(length_min: usize) -> impl Strategy<Value = Bytes> {
    vec(any::<u8>(), length_min..5).prop_map(Bytes::from)
}

fn time_range() -> impl Strategy<Value = TimeRange> {
    prop_oneof![Just(TimeRange::ALL), (0..i64::MAX).prop_map(TimeRange::at)]
}

fn selection() -> impl Strategy<Value = Selection> {
    let columns = btree_map(bytes(1), btree_set(bytes(0), 0..3), 0..3);
    let times = (time_range(), btree_map(bytes(1), time_range(), 0..2));
    let counts = (1..4u32, 0..2u32, option::of(0..3u32), any::<bool>());
    (columns, times, counts, option::of(super::filters::filter())).prop_map(
        |(columns, (time_range, family_time_ranges), counts, filter)| {
            let (versions, family_offset, family_limit, families_on_demand) = counts;
            Selection {
                columns,
                time_range,
                family_time_ranges,
                versions,
                filter: filter.map(Into::into),
                family_offset,
                family_limit,
                families_on_demand,
            }
        },
    )
}

prop_compose! {
    fn mutation()(
        (kind, cell_kind) in select(vec![
            (MutationKind::Put, CellKind::Put),
            (MutationKind::Append, CellKind::Put),
            (MutationKind::Increment, CellKind::Put),
            (MutationKind::Delete, CellKind::DeleteVersion),
            (MutationKind::Delete, CellKind::DeleteColumn),
        ]),
        columns in vec((bytes(1), bytes(0), any::<[u8; 8]>()), 1..3),
        timestamp in prop_oneof![Just(i64::MAX), 0..i64::MAX],
        ttl_ms in option::of(0..i64::MAX),
        time_range in time_range(),
    ) -> Mutation {
        let edit = |(family, qualifier, value): (_, _, [u8; 8])| {
            Edit { family, qualifier, timestamp, kind: cell_kind, value: value.to_vec().into() }
        };
        let edits = columns.into_iter().map(edit).collect();
        Mutation { kind, row: "r".into(), edits, timestamp, ttl_ms, time_range }
    }
}

prop_compose! {
    fn condition()(
        (family, qualifier, comparator) in (bytes(1), bytes(0), super::filters::comparator()),
        filter in option::of(super::filters::filter()),
        comparison in select(vec![Comparison::Less, Comparison::Equal, Comparison::Greater]),
        time_range in time_range(),
    ) -> Condition {
        match filter {
            Some(filter) => Condition::Filter { filter: filter.into(), time_range },
            None => Condition::Value { family, qualifier, comparison, comparator, time_range },
        }
    }
}

fn operation() -> impl Strategy<Value = Operation> {
    let get = || (bytes(1), selection()).prop_map(|(row, selection)| Get { row, selection });
    let nonce =
        |number| Nonce::Sequenced { client: 9, number, lowest_unanswered: 1, issued_ms: -3 };
    let write =
        (vec(mutation(), 1..3), option::of(condition()), option::of((1..9u64).prop_map(nonce)))
            .prop_map(|(mutations, condition, nonce)| RowWrite { mutations, condition, nonce });
    prop_oneof![
        1 => get().prop_map(Operation::Get),
        1 => get().prop_map(Operation::Exists),
        3 => write.prop_map(Operation::Write),
    ]
}

prop_compose! {
    fn open()(
        start in bytes(1),
        stop in bytes(1),
        (reversed, close, is_open) in any::<(bool, bool, bool)>(),
        selection in selection(),
        limit in option::of(1..9u32),
    ) -> Call {
        let start = if is_open { Bound::Unbounded } else { Bound::Excluded(start) };
        let raw = selection.columns.is_empty();
        let (stop, batch) = (Bound::Included(stop), limit.filter(|_| selection.filter.is_none()));
        let scan = Scan { start, stop, reversed, raw, selection, limit, batch, partial_rows: close };
        let region = RegionName::of(&region());
        Call::Scan(ScanCall::Open { region, scan, rows_max: 3, bytes_max: Some(9), accepts_cuts: is_open, close })
    }
}

fn codec() -> impl Strategy<Value = Codec> {
    select(vec![Codec::Inline, Codec::KeyValue])
}

/// An outcome that differs from position to position.
fn outcome(operation: &Operation, position: usize) -> Result<Outcome> {
    let cells = row(&position.to_string());
    Ok(match operation {
        _ if position % 4 == 3 => return Err(basaltdb_model::Error::Busy(position.to_string())),
        Operation::Get(_) => Outcome::Row(cells),
        Operation::Exists(_) => Outcome::Exists(position.is_multiple_of(2)),
        Operation::Write(write) => {
            let applied = write.condition.is_none() || position.is_multiple_of(2);
            Outcome::Written(WriteOutcome { applied, cells })
        }
    })
}

/// Returns the operations that the server saw, and the response.
fn serve(call: &Call, codec: Codec) -> (Vec<Operation>, Bytes) {
    let session = Session::new(Service::Client, codec);
    let (responder, call) = session.decode_call(request(call)).unwrap();
    let mut seen = Vec::new();
    let mut run = |operation| {
        seen.push(operation);
        outcome(&seen[seen.len() - 1], seen.len() - 1)
    };
    let reply = match call.unwrap() {
        Call::Single { operation, .. } => run(operation).map(Reply::Single),
        Call::Multi(batches) => {
            let run_batch =
                |batch: RegionBatch| Ok(batch.operations.into_iter().map(&mut run).collect());
            Ok(Reply::Multi(batches.into_iter().map(run_batch).collect()))
        }
        _ => Ok(Reply::Scan(scan_reply(true, ScanProgress::More))),
    };
    (seen, respond(responder, reply))
}

fn scan_reply(ends_mid_row: bool, progress: ScanProgress) -> ScanReply {
    let (rows, cursor) = (vec![row("a"), row("a"), row("b")], ends_mid_row.then(|| "b".into()));
    ScanReply { ends_mid_row, lease_ms: 60, cursor, ..ScanReply::new(5, rows, progress) }
}

fn batches(operations: &[Operation]) -> Vec<RegionBatch> {
    let region = RegionName::of(&region());
    let batch = |chunk: &[_]| RegionBatch { region: region.clone(), operations: chunk.to_vec() };
    operations.chunks(4).map(batch).collect()
}

fn damage(frame: &Bytes, changes: &[(Index, u8)]) -> Bytes {
    let mut frame = frame.to_vec();
    changes.iter().for_each(|(position, byte)| *position.get_mut(&mut frame) = *byte);
    frame.into()
}

proptest! {
    #[test]
    fn single_operations(operation in operation(), codec in codec()) {
        let call = Call::Single { region: RegionName::of(&region()), operation: operation.clone() };
        let (seen, response) = serve(&call, codec);
        let payload = Response::decode(response).unwrap().result.unwrap();
        assert_eq!(payload.into_outcome(&operation), Ok(outcome(&operation, 0)));
        assert_eq!(seen, [operation]);
    }

    #[test]
    fn batches_of_operations(operations in vec(operation(), 0..10), codec in codec()) {
        let (seen, response) = serve(&Call::Multi(batches(&operations)), codec);
        let payload = Response::decode(response).unwrap().result.unwrap();
        let expected = operations.iter().zip(0..).map(|(it, position)| outcome(it, position));
        assert_eq!(payload.into_outcomes(&batches(&operations)), Ok(expected.collect()));
        assert_eq!(seen, operations);
    }

    #[test]
    fn scans(
        call in prop_oneof![open(), select(vec![
            ScanCall::Next { scanner: 5, sequence: Some(0), rows_max: 1, limit: Some(2), close: true },
            ScanCall::Renew { scanner: 5, sequence: Some(1) },
            ScanCall::Close { scanner: 5 },
        ]).prop_map(Call::Scan)],
        codec in codec(),
        ends_mid_row: bool,
        progress in select(vec![ScanProgress::More, ScanProgress::RegionDone, ScanProgress::ScanDone]),
    ) {
        let reply = scan_reply(ends_mid_row, progress);
        let payload = exchange(&call, codec, Ok(Reply::Scan(reply.clone()))).unwrap();
        assert_eq!(payload.into_scan(), Ok(reply));
    }

    #[test]
    fn a_damaged_request_is_refused_or_valid(
        call in prop_oneof![open(), vec(operation(), 1..4).prop_map(|it| Call::Multi(batches(&it)))],
        damages in vec(vec(any::<(Index, u8)>(), 1..4), 20),
    ) {
        let session = Session::new(Service::Client, Codec::KeyValue);
        let frame = request(&call);
        for changes in damages {
            assert!(session.decode_call(frame.slice(..changes[0].0.index(frame.len()))).is_err());
            if let Ok((_, Ok(Call::Multi(batches)))) = session.decode_call(damage(&frame, &changes)) {
                let operations = batches.iter().flat_map(|batch| &batch.operations);
                assert!(operations.filter_map(Operation::as_write).all(|it| it.validate().is_ok()));
            }
        }
    }

    #[test]
    fn a_damaged_response_is_refused_or_complete(
        operations in vec(operation(), 1..6),
        codec in codec(),
        damages in vec(vec(any::<(Index, u8)>(), 1..4), 20),
    ) {
        let batches = batches(&operations);
        let (_, frame) = serve(&Call::Multi(batches.clone()), codec);
        for changes in damages {
            if let Ok(Response { result: Ok(payload), .. }) = Response::decode(damage(&frame, &changes))
                && let Ok(outcomes) = payload.into_outcomes(&batches)
            {
                assert_eq!(outcomes.len(), operations.len());
            }
        }
    }
}
