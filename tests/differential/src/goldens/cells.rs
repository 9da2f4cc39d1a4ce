//! Versions, markers and writes.

use std::time::Duration;

use basaltdb_client::{Append, Check, Delete, Get, Put, RowMutations, Scan};
use basaltdb_model::{ColumnOffset, Filter};
use basaltdb_reference::Operation::{Flush, MajorCompact, Split};

use super::Golden;
use crate::hbase::Mark::*;

const FUTURE: i64 = 7_000_000_000_000;
const NEW_BEHAVIOR: &str = "f NEW_VERSION_BEHAVIOR=true VERSIONS=2";

pub fn old_versions() -> Vec<Golden> {
    let brief = Put::new("r").column_at("f", "q", 1, "w").ttl(Duration::ZERO);
    vec![
        Golden::new("a delete brings back no version that was pushed out", &["f"])
            .put("r", "q", 1)
            .put("r", "q", 2)
            .write(Delete::new("r").version("f", "q", 2))
            .get(Get::new("r"))
            .gives("[]")
            .but_hbase(OldVersionReturns, "r[f:q@1=v]"),
        Golden::new("nor does a time range", &["f"])
            .put("r", "q", 1)
            .put("r", "q", 2)
            .get(Get::new("r").at(1))
            .gives("[]")
            .but_hbase(OldVersionReturns, "r[f:q@1=v]"),
        Golden::new("nor does the expiry of what replaced it", &["f"])
            .put("r", "q", 1)
            .write(brief)
            .get(Get::new("r"))
            .gives("[]")
            .but_hbase(OldVersionReturns, "r[f:q@1=v]"),
        Golden::new(
            "MIN_VERSIONS spares no more in a named column",
            &["f VERSIONS=2 MIN_VERSIONS=1 TTL=60"],
        )
        .put("r", "q", 1)
        .put("r", "q", FUTURE)
        .get(Get::new("r").column("f", "q").versions(2))
        .gives("r[f:q@future+0=v]")
        .but_hbase(OldVersionReturns, "r[f:q@future+0=v f:q@1=v]"),
    ]
}

pub fn markers_and_stamps() -> Vec<Golden> {
    let delete_then_put =
        RowMutations::new().with(Delete::new("r")).with(Put::new("r").column("f", "q", "v"));
    vec![
        Golden::new("a flush ends no marker", &["f"])
            .put("r", "q", 3)
            .put("r", "q", 4)
            .write(Delete::new("r").column_up_to("f", "q", 2))
            .then(Flush)
            .write(Delete::new("r").version("f", "q", 4))
            .put("r", "q", 1)
            .get(Get::new("r"))
            .gives("[]")
            .but_hbase(MarkerReach, "r[f:q@1=v]"),
        Golden::new("a split ends no marker", &["f"])
            .write(Delete::row_up_to("r", 5))
            .then(Split("m".into()))
            .put("r", "q", 1)
            .get(Get::new("r"))
            .gives("[]")
            .but_hbase(MarkerReach, "r[f:q@1=v]"),
        Golden::new(
            "a major compaction ends a marker that is kept",
            &["f KEEP_DELETED_CELLS=TRUE"],
        )
        .put("r", "a", 1)
        .write(Delete::new("r").column_up_to("f", "q", 5))
        .then(MajorCompact)
        .put("r", "q", 2)
        .get(Get::new("r"))
        .gives("r[f:a@1=v f:q@2=v]")
        .but_hbase(MarkerReach, "r[f:a@1=v]"),
        Golden::new("a put outlives the delete before it", &["f"])
            .write(delete_then_put)
            .get(Get::new("r"))
            .gives("r[f:q@clock+1=v]")
            .but_hbase(CommitOrder, "[]"),
        Golden::new("an append does not run ahead", &["f"])
            .put("r", "q", FUTURE)
            .write(Append::new("r").column("f", "q", "w"))
            .gives("r[f:q@future+0=vw]")
            .but_hbase(StampRunsAhead, "r[f:q@future+1=vw]"),
    ]
}

pub fn writes() -> Vec<Golden> {
    let append = |qualifier: &'static str| Append::new("r").column("f", qualifier, "w");
    let put = |family: &'static str| Put::new("r").column(family, "q", "v");
    vec![
        Golden::new("mutations see those before them", &["f"])
            .write(RowMutations::new().with(put("f")).with(append("q")))
            .gives("r[f:q@clock+1=vw]")
            .but_hbase(UnorderedMutations, "r[f:q@clock+1=w]"),
        Golden::new("a conditional put replaces the append before it", &["f"])
            .put("r", "a", 1)
            .write(
                RowMutations::new().when(Check::present("f", "a")).with(append("q")).with(put("f")),
            )
            .get(Get::new("r").column("f", "q"))
            .gives("r[f:q@clock+2=v]")
            .but_hbase_fails(PutStampedEarly),
        Golden::new("a column named twice is returned once", &["f"])
            .write(append("q").column("f", "q", "x"))
            .gives("r[f:q@clock+1=x]")
            .but_hbase(RepeatedColumn, "r[f:q@clock+1=w f:q@clock+1=x]"),
        Golden::new("a missing family is refused whatever the condition", &["f"])
            .write(RowMutations::new().when(Check::present("f", "q")).with(put("absent")))
            .gives("refused")
            .but_hbase(LateValidation, "not applied"),
    ]
}

pub fn raw_scans() -> Vec<Golden> {
    vec![
        Golden::new("a raw column ends at the first put too many", &["f"])
            .put("r", "q", 4)
            .put("r", "q", 2)
            .write(Delete::new("r").version("f", "q", 3).version("f", "q", 1))
            .scan(Scan::new().raw())
            .gives("r[f:q@4=v f:q@3/DeleteVersion]"),
        Golden::new("a family's markers end with its empty qualifier", &["f"])
            .put("r", "", 4)
            .put("r", "", 2)
            .write(Delete::new("r").family_version("f", 3).family_version("f", 1))
            .scan(Scan::new().raw())
            .gives("r[f:@4=v f:@3/DeleteFamilyVersion]"),
        Golden::new("expired markers may share a timestamp", &["f TTL=60"])
            .write(Delete::new("r").family_up_to("f", 1).column_up_to("f", "", 1))
            .then(MajorCompact)
            .get(Get::new("r"))
            .gives("[]")
            .but_hbase_fails(EmptyQualifierHang),
        Golden::new("a raw scan shows cells past their own TTL", &["f"])
            .write(Put::new("r").column_at("f", "q", 1, "v").ttl(Duration::ZERO))
            .scan(Scan::new().raw())
            .gives("r[f:q@1=v]")
            .but_hbase(RawScanExpires, "no rows"),
    ]
}

pub fn new_version_behavior() -> Vec<Golden> {
    let twins = Put::new("r").column_at("f", "q", 3, "v").column_at("f", "q", 2, "v");
    let second = Filter::ColumnPagination { limit: 1, offset: ColumnOffset::Count(1) };
    vec![
        Golden::new("versions of one write each count", &[NEW_BEHAVIOR])
            .write(twins)
            .put("r", "q", 1)
            .get(Get::new("r").at(1))
            .gives("[]")
            .but_hbase(OldVersionReturns, "r[f:q@1=v]"),
        Golden::new("markers of one write each count", &[NEW_BEHAVIOR])
            .put("r", "q", 2)
            .write(Delete::new("r").family_up_to("f", 3).family_up_to("f", 1))
            .get(Get::new("r"))
            .gives("[]")
            .but_hbase(NewVersionMarkers, "r[f:q@2=v]"),
        Golden::new(
            "a marker is no version",
            &["f NEW_VERSION_BEHAVIOR=true KEEP_DELETED_CELLS=TRUE"],
        )
        .put("r", "q", 1)
        .write(Delete::new("r").version("f", "q", 2))
        .then(MajorCompact)
        .get(Get::new("r"))
        .gives("r[f:q@1=v]")
        .but_hbase(NewVersionCompaction, "[]"),
        Golden::new("a filter sees older versions", &[NEW_BEHAVIOR])
            .put("r", "q", 1)
            .put("r", "q", 2)
            .filter(Filter::Timestamps { timestamps: [1].into(), can_hint: false })
            .gives("r[f:q@1=v]")
            .but_hbase(NewVersionFilter, "no rows"),
        Golden::new("a named column is one column", &[NEW_BEHAVIOR])
            .put("r", "q", 1)
            .put("r", "q", 2)
            .get(Get::new("r").column("f", "q").versions(2).filter(second))
            .gives("[]")
            .but_hbase(NextColumnIgnored, "r[f:q@1=v]"),
        Golden::new("a family delete takes the empty qualifier", &[NEW_BEHAVIOR])
            .put("r", "", 1)
            .write(Delete::new("r"))
            .get(Get::new("r"))
            .gives("[]")
            .but_hbase(NewVersionEmptyQualifier, "r[f:@1=v]"),
        Golden::new("the empty qualifier can be deleted", &[NEW_BEHAVIOR])
            .write(Delete::new("r").column("f", ""))
            .put("r", "q", 1)
            .get(Get::new("r"))
            .gives("r[f:q@1=v]")
            .but_hbase_fails(NewVersionEmptyQualifier),
        Golden::new(
            "a bloom filter may rule out a named column",
            &["f NEW_VERSION_BEHAVIOR=true BLOOMFILTER=ROWCOL"],
        )
        .put("r", "c", 1)
        .then(Flush)
        .get(Get::new("r").column("f", "a").column("f", "c"))
        .gives("r[f:c@1=v]")
        .but_hbase_fails(NewVersionHang),
    ]
}

pub fn new_version_settings() -> Vec<Golden> {
    const ONE_VERSION: &str = "f NEW_VERSION_BEHAVIOR=true VERSIONS=1";
    let newest_deleted = |name| {
        let flushed =
            Golden::new(name, &["f VERSIONS=2"]).put("r", "q", 1).put("r", "q", 2).then(Flush);
        flushed.write(Delete::new("r").version("f", "q", 2))
    };
    let pushed_out = |name| Golden::new(name, &[ONE_VERSION]).put("r", "q", 1).put("r", "q", 2);
    vec![
        newest_deleted("a version that was deleted before an alter pushes out none after it")
            .alter(&[ONE_VERSION])
            .get(Get::new("r"))
            .gives("r[f:q@1=v]")
            .but_hbase(DeletedVersionCounts, "[]"),
        newest_deleted("nor does it in HBase once it is compacted away")
            .then(MajorCompact)
            .alter(&[ONE_VERSION])
            .get(Get::new("r"))
            .gives("r[f:q@1=v]"),
        pushed_out("a major compaction drops a surplus version")
            .then(MajorCompact)
            .alter(&[NEW_BEHAVIOR])
            .get(Get::new("r").versions(2))
            .gives("r[f:q@2=v]"),
        pushed_out("also if another row has a marker at the empty qualifier")
            .write(Delete::new("a").family_up_to("f", 2).version("f", "", 1))
            .then(MajorCompact)
            .alter(&[NEW_BEHAVIOR])
            .get(Get::new("r").versions(2))
            .gives("r[f:q@2=v]")
            .but_hbase(NewVersionCompactionFails, "r[f:q@2=v f:q@1=v]"),
        Golden::new(
            "MIN_VERSIONS gives no more versions than are asked for",
            &["f NEW_VERSION_BEHAVIOR=true VERSIONS=3 MIN_VERSIONS=2 TTL=60"],
        )
        .put("r", "q", 1)
        .put("r", "q", 2)
        .get(Get::new("r").column("f", "q"))
        .gives("r[f:q@2=v]")
        .but_hbase(NewVersionSurplus, "r[f:q@2=v f:q@1=v]"),
    ]
}
