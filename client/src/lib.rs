//! An async client for Basalt and Apache HBase.
