//! The calls that Basalt does not serve. Each is refused for good, in words that name it.

use basaltdb_model::Error;
use bytes::Bytes;

use crate::error::excerpt;
use crate::{Service, message};

/// Features, by a part of their methods' names. The first that fits counts.
const FEATURES: [(&str, &str); 12] = [
    ("Quota", "quotas"),
    ("Throttle", "quotas"),
    ("Snapshot", "snapshots"),
    ("BulkLoad", "bulk loads of HFiles"),
    ("Replicat", "replication between clusters"),
    ("ssignRegion", "assigning regions by hand"),
    ("OfflineRegion", "assigning regions by hand"),
    ("Merge", "merging regions"),
    ("Normalize", "normalizing regions"),
    ("Grant", "access control"),
    ("Revoke", "access control"),
    ("Permissions", "access control"),
];

pub(crate) fn of(service: Service, method: &[u8], body: Bytes) -> Error {
    let method = excerpt(method).to_string();
    if let "ExecService" | "ExecRegionServerService" | "ExecMasterService" = &method[..] {
        let request = message::decode::<message::CoprocessorRequest>(body);
        let message::CoprocessorCall { service, method } = request.unwrap_or_default().call;
        let (service, method) = (excerpt(&service), excerpt(&method));
        return Error::Unsupported(format!("coprocessors (the call {service}.{method})"));
    }
    let call = format!("the call {}.{method}", service.name());
    Error::Unsupported(match FEATURES.iter().find(|(part, _)| method.contains(part)) {
        Some((_, feature)) => format!("{feature} ({call})"),
        None => call,
    })
}
