//! What other clients send and expect, which Basalt's own client never does.

use std::ops::Bound;

use basaltdb_model::{Error, Nonce, RowWrite, SERVER_TIME, WriteOutcome};
use prost::Message;

use super::*;
use crate::frame::{block_length, put_head};
use crate::message as m;

fn receive(method: &'static str, body: &impl Message, block: &[u8]) -> (Responder, Result<Call>) {
    let (method, length) = (method.into(), block_length(block.len()));
    let header = m::RequestHeader { method, has_body: true, block: length, ..Default::default() };
    let mut output = Vec::new();
    put_head(&header, Some(body), block.len(), &mut output);
    output.extend(block);
    let session = Session::new(Service::Client, Codec::KeyValue);
    session.decode_call(unframe(output)).unwrap()
}

fn reply<M: Message + Default>(responder: Responder, reply: Reply) -> M {
    let payload = Response::decode(respond(responder, Ok(reply))).unwrap().result.unwrap();
    m::decode(payload.body).unwrap()
}

fn attribute(name: &'static str, value: &'static [u8]) -> Vec<m::Attribute> {
    vec![m::Attribute { name: name.into(), value: value.into() }]
}

/// A put with one cell in the block, and so without a row.
fn block_put() -> m::Mutation {
    m::Mutation { kind: Some(2), block_cell_count: Some(1), ..Default::default() }
}

fn action(index: Option<u32>, mutation: m::Mutation) -> m::Action {
    m::Action { index, mutation: Some(mutation.into()), ..Default::default() }
}

fn written(applied: bool) -> Result<Outcome> {
    Ok(Outcome::Written(WriteOutcome { applied, cells: row("r") }))
}

#[track_caller]
fn assert_unsupported((_, call): (Responder, Result<Call>), feature: &str) {
    assert!(matches!(&call, Err(Error::Unsupported(name)) if name.contains(feature)), "{call:?}");
}

#[test]
fn reads_that_need_a_missing_feature_are_refused_by_its_name() {
    let filter = Some(m::Plugin { class: "CustomFilter".into(), state: Bytes::new() });
    let get = || m::Get { row: "r".into(), ..Default::default() };
    for (get, feature) in [
        (m::Get { filter: filter.clone(), ..get() }, "CustomFilter"),
        (
            m::Get { closest_row_before: Some(true), existence_only: Some(true), ..get() },
            "closest row",
        ),
        (m::Get { attributes: attribute("VISIBILITY", b""), ..get() }, "visibility"),
    ] {
        assert_unsupported(
            receive("Get", &m::GetRequest { get, ..Default::default() }, &[]),
            feature,
        );
    }
    for (scan, feature) in [
        (m::Scan { filter, ..Default::default() }, "CustomFilter"),
        (m::Scan { attributes: attribute("VISIBILITY", b""), ..Default::default() }, "visibility"),
    ] {
        let (region, scan) = (Some(m::Region::default()), Some(scan));
        assert_unsupported(
            receive("Scan", &m::ScanRequest { region, scan, ..Default::default() }, &[]),
            feature,
        );
    }
    assert_unsupported(receive("ExecService", &(), &[]), "coprocessor");
    assert_unsupported(receive("BulkLoadHFile", &(), &[]), "ClientService.BulkLoadHFile");
}

#[test]
fn writes_that_need_a_missing_feature_are_refused_by_its_name() {
    let request =
        |mutation, condition| m::MutateRequest { mutation, condition, ..Default::default() };
    let plugin = Some(m::Plugin { class: "Custom".into(), state: Bytes::new() });
    let check = || m::Condition { row: "r".into(), comparison: Some(2), ..Default::default() };
    let cell = row("r").encoded().to_vec();
    for (request, feature) in [
        (request(m::Mutation { attributes: attribute("acl", b""), ..block_put() }, None), "access"),
        (
            request(block_put(), Some(m::Condition { filter: plugin.clone(), ..check() })),
            "filter Custom",
        ),
        (
            request(block_put(), Some(m::Condition { comparator: plugin, ..check() })),
            "comparator Custom",
        ),
    ] {
        assert_unsupported(receive("Mutate", &request, &cell), feature);
    }
    let mut tagged = [&cell[..], b"\0\x03\0\x01\x08"].concat();
    tagged[3] += 5;
    assert_unsupported(receive("Mutate", &request(block_put(), None), &tagged), "tags");
}

#[test]
fn inline_edits_take_their_defaults_as_in_hbase() {
    let decode = |kind, marker| {
        let edit = m::Edit {
            qualifier: "q".into(),
            value: Some("v".into()),
            marker,
            ..Default::default()
        };
        let families = vec![m::FamilyEdits { family: "f".into(), edits: vec![edit] }];
        let (row, kind, timestamp, nonce) = (Some("r".into()), Some(kind), Some(7), Some(4));
        let mutation = m::Mutation { row, kind, families, timestamp, nonce, ..Default::default() };
        let request = m::MutateRequest { mutation, nonce_group: Some(3), ..Default::default() };
        let Ok(Call::Single { operation, .. }) = receive("Mutate", &request, &[]).1 else {
            panic!()
        };
        let write = operation.as_write().unwrap();
        assert_eq!(write.nonce, Some(Nonce::Random { group: 3, nonce: 4 }));
        write.mutations[0].edits[0].clone()
    };
    assert_eq!(decode(2, None), put("r").edits[0]);
    assert_eq!(decode(0, None).timestamp, SERVER_TIME);
    assert_eq!(decode(3, None).kind, CellKind::DeleteVersion);
    let family = decode(3, Some(2));
    assert_eq!((family.kind, family.qualifier), (CellKind::DeleteFamily, Bytes::new()));
}

#[test]
fn a_refused_action_consumes_its_cells_and_keeps_its_place() {
    let refused = m::Mutation { attributes: attribute("acl", b""), ..block_put() };
    let quiet = m::Mutation { attributes: attribute("_rr_", b"\0"), ..block_put() };
    let actions = vec![action(Some(4), refused), action(Some(9), quiet)];
    let regions = vec![m::RegionActions { actions, ..Default::default() }, Default::default()];
    let block = [row("a"), row("b")].map(|row| row.encoded().clone()).concat();
    let (responder, call) =
        receive("Multi", &m::MultiRequest { regions, ..Default::default() }, &block);
    let Ok(Call::Multi(batches)) = call else { panic!() };
    assert_eq!(batches[0].operations, [Operation::Write(put("b").into())]);

    let results = vec![Ok(vec![written(true)]), Err(Error::NotServing("gone".into()))];
    let m::MultiResponse { regions, applied } = reply(responder, Reply::Multi(results));
    assert_eq!((applied, regions[0].applied), (None, None));
    let [first, second] = &regions[0].results[..] else { panic!() };
    assert!(first.index == 4 && first.row.is_none() && first.exception.is_some());
    assert_eq!(
        *second,
        m::ActionResult { index: 9, row: Some(m::Row::default()), exception: None }
    );
    assert!(regions[1].exception.is_some() && regions[1].results.is_empty());
}

#[test]
fn a_condition_on_the_request_gets_numbered_entries_without_rows() {
    let (family, qualifier, value) = ("f".into(), "q".into(), Bytes::new());
    let comparison = basaltdb_model::Comparison::Equal;
    let condition = Some(basaltdb_model::Condition::value(family, qualifier, comparison, value));
    let write = RowWrite { mutations: vec![put("r"); 2], condition, nonce: None };
    let actions = vec![action(None, block_put()); 2];
    let request = m::MultiRequest {
        regions: vec![m::RegionActions { actions, is_atomic: Some(true), ..Default::default() }],
        condition: crate::write::encode_condition(&write).map(Box::new),
        ..Default::default()
    };
    let (responder, call) = receive("Multi", &request, &row("r").encoded().repeat(2));
    let Ok(Call::Multi(batches)) = call else { panic!() };
    assert_eq!(batches[0].operations, [Operation::Write(write)]);

    let m::MultiResponse { regions, applied } =
        reply(responder, Reply::Multi(vec![Ok(vec![written(false)])]));
    assert_eq!((applied, regions[0].applied), (Some(false), Some(false)));
    assert_eq!(
        regions[0].results,
        [0, 1].map(|index| m::ActionResult { index, ..Default::default() })
    );
}

#[test]
fn equal_bounds_without_flags_mean_one_row_and_an_empty_reply_is_a_heartbeat() {
    let scan =
        Some(m::Scan { start: Some("r".into()), stop: Some("r".into()), ..Default::default() });
    let request = m::ScanRequest { region: Some(Default::default()), scan, ..Default::default() };
    let (responder, call) = receive("Scan", &request, &[]);
    let Ok(Call::Scan(ScanCall::Open { scan, .. })) = call else { panic!() };
    assert_eq!((scan.start, scan.stop), (Bound::Included("r".into()), Bound::Included("r".into())));
    let empty = ScanReply { progress: ScanProgress::More, ..ScanReply::closed(1) };
    assert!(reply::<m::ScanResponse>(responder, Reply::Scan(empty)).is_heartbeat());

    let next = m::ScanRequest { scanner: Some(1), ..request };
    assert!(matches!(receive("Scan", &next, &[]).1, Ok(Call::Scan(ScanCall::Next { .. }))));
}

#[test]
fn errors_survive_exactly_and_their_classes_alone_never_hide_a_doubt() {
    let by_class = |error: &Error| Error::from(m::CallException { exact: None, ..error.into() });
    let moved = Error::Moved { server: server(), term: 8 };
    assert_eq!(
        m::CallException::from(&moved).text,
        "org.apache.hadoop.hbase.exceptions.RegionMovedException: \
         Region moved to: hostname=node port=16000 startCode=42. As of locationSeqNum=8."
    );
    assert_eq!(
        m::CallException::from(&Error::NamespaceNotFound("ns".into())).text,
        "org.apache.hadoop.hbase.NamespaceNotFoundException: ns"
    );
    for error in [moved, Error::TableExists("ns:t".into()), Error::InvalidArgument("no".into())] {
        assert_eq!(by_class(&error), error);
    }
    let unknown = Error::OutcomeUnknown("deposed".into());
    assert_eq!(m::CallException::from(&unknown).class, "java.io.IOException");
    assert!(matches!(by_class(&unknown), Error::OutcomeUnknown(_)));
    assert!(
        m::CallException::from(&Error::NonceForgotten).class.ends_with(".DoNotRetryIOException")
    );
    for error in [unknown, Error::NonceForgotten, Error::Storage("bad block".into())] {
        assert_eq!(Error::from(m::ActionException::from(&error)), error);
    }
    let later = m::CallException { exact: Some("?".into()), ..(&Error::NonceForgotten).into() };
    assert!(matches!(later.into(), Error::OutcomeUnknown(_)));
}

#[test]
fn a_get_of_the_closest_row_runs_as_a_reversed_scan_and_is_answered_as_a_get() {
    let get = m::Get { row: "r".into(), closest_row_before: Some(true), ..Default::default() };
    let (responder, call) = receive("Get", &m::GetRequest { get, ..Default::default() }, &[]);
    let Ok(Call::Scan(ScanCall::Open { scan, close: true, .. })) = call else { panic!() };
    assert_eq!(
        (scan.start, scan.reversed, scan.limit),
        (Bound::Included("r".into()), true, Some(1))
    );

    let found = ScanReply::new(1, vec![row("q")], ScanProgress::ScanDone);
    let payload = Response::decode(respond(responder, Ok(Reply::Scan(found)))).unwrap().result;
    let get = Operation::Get(basaltdb_model::Get { row: "r".into(), selection: scan.selection });
    assert_eq!(payload.unwrap().into_outcome(&get), Ok(Ok(Outcome::Row(row("q")))));
}
