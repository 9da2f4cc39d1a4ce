//! Basalt's write-ahead log and multi-Raft replication.
