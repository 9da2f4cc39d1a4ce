//! Basalt's storage engine: memstores, sorted files, compaction and the read path.
