//! HBase's RPC framing and messages, as Basalt speaks them.
