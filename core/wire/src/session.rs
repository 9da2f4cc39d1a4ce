//! The opening of a connection: six bytes of preamble, then a header that picks a service and a
//! codec. The server answers neither.

use basaltdb_model::Printable;
use bytes::BufMut;
use prost::Message;
use tokio::io::AsyncRead;

use crate::error::excerpt;
use crate::{ConnectionError, FrameReader, HBASE_VERSION, Malformed, message};

const SIMPLE_PREAMBLE: &[u8; Preamble::BYTES] = b"HBas\x00\x50";
const HEADER_BYTES_MAX: usize = 1 << 20;
const KEY_VALUE_CODEC: &str = "org.apache.hadoop.hbase.codec.KeyValueCodec";
const KEY_VALUE_CODEC_WITH_TAGS: &str = "org.apache.hadoop.hbase.codec.KeyValueCodecWithTags";
const CELL_CODEC: &str = "org.apache.hadoop.hbase.codec.CellCodec";

/// What a client's first bytes ask for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Preamble {
    /// Calls, without authentication. Go on with [`Session::read`].
    Calls,
    /// Answer with [`encode_registry_greeting`](crate::encode_registry_greeting), then close.
    Registry,
}

impl Preamble {
    pub const BYTES: usize = 6;

    pub fn parse(bytes: &[u8; Self::BYTES]) -> Result<Self, ConnectionError> {
        match bytes {
            SIMPLE_PREAMBLE => Ok(Self::Calls),
            b"Regist" => Ok(Self::Registry),
            b"Securi" | [b'H', b'B', b'a', b's', 0, _] => {
                Err(ConnectionError::Unsupported("SASL authentication".into()))
            }
            [b'H', b'B', b'a', b's', version, _] => {
                Err(ConnectionError::Unsupported(format!("version {version} of HBase RPC")))
            }
            _ => Err(Malformed(format!(
                "this port speaks HBase RPC, which begins with \"HBas\", not {:?}",
                Printable(bytes)
            ))
            .into()),
        }
    }
}

/// A set of methods. Each connection is bound to one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Service {
    /// Reads and writes of rows.
    Client,
    Master,
    /// Where the master, `hbase:meta` and other nodes are.
    Registry,
    /// The upkeep of one server's regions.
    Admin,
    /// Basalt's own: health, and the comparing of replicas.
    Operator,
}

impl Service {
    pub const ALL: [Self; 5] =
        [Self::Client, Self::Master, Self::Registry, Self::Admin, Self::Operator];

    pub fn name(self) -> &'static str {
        match self {
            Self::Client => "ClientService",
            Self::Master => "MasterService",
            Self::Registry => "ClientMetaService",
            Self::Admin => "AdminService",
            Self::Operator => "BasaltService",
        }
    }
}

/// How the cells of replies travel. Requests may use either way.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Codec {
    /// Inside the protobuf messages.
    Inline,
    /// In a cell block. Basalt's cells have no tags, so this is also the codec with tags.
    KeyValue,
    /// In a cell block of another layout. Only servers speak it.
    Cell,
}

/// What a connection's header settled.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Session {
    pub service: Service,
    pub codec: Codec,
    /// The client is older than HBase 2.0, so it does not poll for every procedure that it starts.
    pub(crate) is_legacy: bool,
    /// Such a client can lose rows without a sign: it may ignore the cell block in the reply to a
    /// get, and it drops the rows of a reply that ends the whole scan.
    pub(crate) predates_1_4: bool,
}

impl Session {
    pub fn new(service: Service, codec: Codec) -> Self {
        Self { service, codec, is_legacy: false, predates_1_4: false }
    }

    /// Appends a client's preamble and header. Calls may follow at once.
    pub fn encode_opening(self, user: &str, output: &mut impl BufMut) {
        let version = message::Version {
            text: HBASE_VERSION.into(),
            major: Some(2),
            minor: Some(6),
            ..Default::default()
        };
        let header = message::ConnectionHeader {
            user: Some(message::User { name: user.into() }),
            service: Some(self.service.name().into()),
            codec_class: (self.codec == Codec::KeyValue).then(|| KEY_VALUE_CODEC.into()),
            version: Some(version),
            ..Default::default()
        };
        output.put_slice(SIMPLE_PREAMBLE);
        output.put_u32(header.encoded_len() as u32);
        header.encode_raw(output);
    }

    /// Reads the header that follows [`Preamble::Calls`].
    pub async fn read(
        frames: &mut FrameReader<impl AsyncRead + Unpin>,
    ) -> Result<Self, ConnectionError> {
        let frame = frames.next_within(HEADER_BYTES_MAX).await?;
        let header: message::ConnectionHeader =
            message::decode(frame.ok_or(ConnectionError::Truncated)?)?;
        let refuse = |what: &str, name: &str| {
            ConnectionError::Unsupported(format!("the {what} {:?}", excerpt(name.as_bytes())))
        };
        if !header.compressor_class().is_empty() {
            return Err(refuse("RPC compressor", header.compressor_class()));
        }
        if !header.cipher().is_empty() {
            return Err(refuse("RPC cipher", header.cipher()));
        }
        let codec = match header.codec_class() {
            "" => Codec::Inline,
            KEY_VALUE_CODEC | KEY_VALUE_CODEC_WITH_TAGS => Codec::KeyValue,
            CELL_CODEC => Codec::Cell,
            other => return Err(refuse("cell codec", other)),
        };
        let service = Service::ALL.into_iter().find(|service| service.name() == header.service());
        let service = service.ok_or_else(|| refuse("service", header.service()))?;
        // The oldest clients state no version, and neither do some in other languages.
        let version = header.version.map(|version| (version.major(), version.minor()));
        let is_legacy = version.is_some_and(|version| version < (2, 0));
        let predates_1_4 = version.is_none_or(|version| version < (1, 4));
        Ok(Self { service, codec, is_legacy, predates_1_4 })
    }
}
