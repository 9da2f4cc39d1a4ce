//! Filters and comparators. Each travels as the name of a Java class and that class's own message.

mod comparator;
mod decode;
mod encode;

use bytes::Bytes;
pub(crate) use comparator::{
    decode_comparator, decode_comparison, encode_comparator, encode_comparison,
};
pub(crate) use decode::decode_filter;
pub(crate) use encode::encode_filter;
use prost::Message;

use crate::{Malformed, message};

const PACKAGE: &str = "org.apache.hadoop.hbase.filter.";

fn plugin(name: &str, state: impl Message) -> message::Plugin {
    message::Plugin { class: [PACKAGE, name].concat().into(), state: state.encode_to_vec().into() }
}

/// The class's name within HBase's package, or nothing if it is from elsewhere.
fn built_in_name(plugin: &message::Plugin) -> &str {
    let name = plugin.class.strip_prefix(PACKAGE.as_bytes());
    name.and_then(|name| str::from_utf8(name).ok()).unwrap_or_default()
}

fn wrap(inner: &Bytes) -> message::Wrapped {
    message::Wrapped { inner: inner.clone() }
}

fn nest(inner: impl Message) -> message::Wrapped {
    message::Wrapped { inner: inner.encode_to_vec().into() }
}

fn unwrap(state: Bytes) -> Result<Bytes, Malformed> {
    Ok(message::decode::<message::Wrapped>(state)?.inner)
}

fn unnest<M: Message + Default>(state: Bytes) -> Result<M, Malformed> {
    message::decode(unwrap(state)?)
}
