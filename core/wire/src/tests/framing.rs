//! Connections and frames, down to the bytes.

use basaltdb_model::limits::REQUEST_BYTES_MAX;
use basaltdb_model::{Get, Nonce, RowWrite, WriteOutcome};
use prost::Message;
use tokio::io::AsyncWriteExt;

use super::*;

fn frame(content: &[u8]) -> Vec<u8> {
    [&(content.len() as u32).to_be_bytes(), content].concat()
}

#[test]
fn a_put_and_its_reply_have_these_bytes() {
    let nonce = Some(Nonce::Sequenced { client: 9, number: 3, lowest_unanswered: 2, issued_ms: 5 });
    let operation = Operation::Write(RowWrite { nonce, ..put("r").into() });
    let sent = request(&Call::Single { region: RegionName("t,,1".into()), operation });
    let expected: [&[u8]; 5] = [
        b"\x13\x08\x01\x1a\x06Mutate\x20\x01\x2a\x02\x08\x1c\x38\xe8\x07",
        b"\x1d\x0a\x08\x08\x01\x12\x04t,,1",
        b"\x12\x09\x0a\x01r\x10\x02\x40\x01\x48\x03",
        b"\x20\x09\xc0\x3e\x02\xc8\x3e\x05",
        b"\0\0\0\x18\0\0\0\x0f\0\0\0\x01\0\x01r\x01fq\0\0\0\0\0\0\0\x07\x04v",
    ];
    assert_eq!(sent, expected.concat());

    let session = Session::new(Service::Client, Codec::KeyValue);
    let (responder, _) = session.decode_call(sent).unwrap();
    assert_eq!(responder.timeout(), Some(Duration::from_secs(1)));
    let written = Outcome::Written(WriteOutcome { applied: true, cells: Row::default() });
    assert_eq!(
        respond(responder, Ok(Reply::Single(written))),
        &b"\x02\x08\x01\x04\x0a\0\x10\x01"[..]
    );
}

#[test]
fn the_greeting_and_the_znodes_have_these_bytes() {
    let mut greeting = Vec::new();
    encode_registry_greeting("id", &mut greeting);
    assert_eq!(greeting, b"\0\0\0\x0c\x06\x08\xff\xff\xff\xff\x0f\x04\x0a\x02id");
    assert_eq!(znode::cluster_id("id"), b"\xff\0\0\0\x06basaltPBUF\x0a\x02id");
    let master = b"\xff\0\0\0\x06basaltPBUF\x0a\x0b\x0a\x04node\x10\x80\x7d\x18\x2a\x10\0";
    assert_eq!(znode::master(&server()), master);
    assert_eq!(znode::meta_server(&server()), [&master[..], b"\x18\x03"].concat());
}

#[tokio::test]
async fn frames_come_whole_however_the_stream_is_cut() {
    let contents = [vec![], vec![1; 5], vec![2; 40_000], vec![3; 3000], vec![4; 30_000]];
    for piece_bytes in [1, 7, 5000, 100_000] {
        let (mut sender, receiver) = tokio::io::duplex(piece_bytes);
        let stream: Vec<u8> = contents.iter().flat_map(|content| frame(content)).collect();
        let send = async move { sender.write_all(&stream).await.unwrap() };
        let receive = async {
            let (mut frames, mut received) = (FrameReader::for_requests(receiver), Vec::new());
            while let Some(frame) = frames.next().await.unwrap() {
                received.push(frame);
            }
            received
        };
        assert_eq!(tokio::join!(send, receive).1, contents);
    }
}

#[tokio::test]
async fn memory_follows_the_bytes_that_arrive() {
    let too_large = (REQUEST_BYTES_MAX as u32 + 1).to_be_bytes();
    let refusal = FrameReader::for_requests(&too_large[..]).next().await;
    assert!(matches!(refusal, Err(ConnectionError::TooLarge { .. })));

    let boast = [&(REQUEST_BYTES_MAX as u32).to_be_bytes()[..], &vec![0; 100_000]].concat();
    let mut frames = FrameReader::for_requests(&boast[..]);
    assert!(matches!(frames.next().await, Err(ConnectionError::Truncated)));
    assert!(frames.capacity() < 500_000);

    let stream = [frame(&vec![0; 4 << 20]), frame(b"small")].concat();
    let mut frames = FrameReader::for_requests(&stream[..]);
    assert_eq!(frames.next().await.unwrap().unwrap().len(), 4 << 20);
    assert_eq!(frames.next().await.unwrap().unwrap(), "small");
    assert!(!frames.fill().await.unwrap());
    assert!(frames.capacity() < 100_000);
}

#[tokio::test]
async fn an_opening_is_understood_or_refused_by_name() {
    let session = Session::new(Service::Master, Codec::Inline);
    let mut opening = Vec::new();
    session.encode_opening("user", &mut opening);
    let (preamble, header) = opening.split_first_chunk().unwrap();
    assert_eq!(Preamble::parse(preamble).unwrap(), Preamble::Calls);
    assert_eq!(Session::read(&mut FrameReader::for_requests(header)).await.unwrap(), session);

    for (preamble, cause) in
        [(b"GET / ", "GET / "), (b"HBas\0\x51", "SASL"), (b"HBas\x01P", "version 1")]
    {
        assert!(Preamble::parse(preamble).unwrap_err().to_string().contains(cause));
    }
    let name = || Some("Other".to_owned());
    for (header, cause) in [
        (message::ConnectionHeader { service: name(), ..Default::default() }, "service"),
        (message::ConnectionHeader { codec_class: name(), ..Default::default() }, "codec"),
        (
            message::ConnectionHeader { compressor_class: name(), ..Default::default() },
            "compressor",
        ),
    ] {
        let header = frame(&header.encode_to_vec());
        let error = Session::read(&mut FrameReader::for_requests(&header[..])).await.unwrap_err();
        let mut farewell = Vec::new();
        error.encode(&mut farewell);
        let heard = Response::decode(unframe(farewell)).unwrap_err().to_string();
        assert!(heard.contains(&format!("{cause} \"Other\"")), "{heard}");
    }
}

#[tokio::test]
async fn a_client_before_1_4_is_sent_no_row_that_it_would_drop() {
    let version = |major, minor| message::Version { major, minor, ..Default::default() };
    for (version, is_old) in [
        (None, true),
        (Some(version(None, None)), true),
        (Some(version(Some(1), Some(3))), true),
        (Some(version(Some(1), Some(4))), false),
        (Some(version(Some(2), Some(0))), false),
    ] {
        let header = message::ConnectionHeader {
            service: Some(Service::Client.name().into()),
            codec_class: Some("org.apache.hadoop.hbase.codec.KeyValueCodec".into()),
            version,
            ..Default::default()
        };
        let header = frame(&header.encode_to_vec());
        let session = Session::read(&mut FrameReader::for_requests(&header[..])).await.unwrap();
        let operation = Operation::Get(Get { row: "r".into(), selection: Default::default() });
        let get = request(&Call::Single { region: RegionName("t,,1".into()), operation });
        let (responder, _) = session.decode_call(get).unwrap();
        let reply = respond(responder, Ok(Reply::Single(Outcome::Row(row("r")))));
        assert_eq!(reply.ends_with(row("r").encoded()), !is_old);

        let last_reply = |progress| {
            let close = request(&Call::Scan(ScanCall::Close { scanner: 1 }));
            let reply = Reply::Scan(ScanReply::new(1, vec![row("r")], progress));
            respond(session.decode_call(close).unwrap().0, Ok(reply))
        };
        let region_done = last_reply(ScanProgress::RegionDone);
        assert_eq!(last_reply(ScanProgress::ScanDone) == region_done, is_old);
    }
}

#[test]
fn a_full_reply_is_told_in_a_class_that_the_client_retries() {
    for (predates_1_4, class) in [(false, "MultiActionResultTooLarge"), (true, "RegionTooBusy")] {
        let session = Session { predates_1_4, ..Session::new(Service::Client, Codec::KeyValue) };
        let operations = vec![Operation::Write(put("r").into())];
        let call = Call::Multi(vec![RegionBatch { region: RegionName("t,,1".into()), operations }]);
        let (responder, _) = session.decode_call(request(&call)).unwrap();
        let results = vec![Ok(vec![Err(basaltdb_model::Error::ReplyFull)])];
        let reply = respond(responder, Ok(Reply::Multi(results)));
        assert!(String::from_utf8_lossy(&reply).contains(&format!("hadoop.hbase.{class}")));
    }
}
