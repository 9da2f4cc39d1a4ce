//! The contents of the znodes from which HBase's clients start.
//!
//! ```text
//! 0xFF | u32 length, the writer's name | "PBUF" | message
//! ```
//!
//! Java can do without the part before the magic. The Go client needs it, with a name.

use basaltdb_model::{ServerName, TableState};
use bytes::BufMut;
use prost::Message;

use crate::message;
use crate::meta::{self, MAGIC};

const WRITER: &[u8] = b"basalt";
const REGION_IS_OPEN: i32 = 3;

/// The znode `hbaseid`.
pub fn cluster_id(id: &str) -> Vec<u8> {
    frame(&message::ClusterId { id: id.into(), now_ms: None })
}

/// The znode `meta-region-server`.
pub fn meta_server(server: &ServerName) -> Vec<u8> {
    frame(&message::MetaZnode { server: server.into(), rpc_version: 0, state: REGION_IS_OPEN })
}

/// The znode `master`.
pub fn master(server: &ServerName) -> Vec<u8> {
    frame(&message::MasterZnode { server: server.into(), rpc_version: 0 })
}

/// The znode `table/NAME`.
pub fn table_state(state: TableState) -> Vec<u8> {
    frame(&meta::encode_state(state))
}

fn frame(message: &impl Message) -> Vec<u8> {
    let mut data = vec![0xFF];
    data.put_u32(WRITER.len() as u32);
    data.put_slice(WRITER);
    data.put_slice(MAGIC);
    message.encode_raw(&mut data);
    data
}
