//! Checks that replicas agree: throughout a run, and with nothing missing at its end.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use basaltdb_node::{Duty, Inspector, ReplicaDigest};
use basaltdb_runtime::{probe, random, time};
use parking_lot::Mutex;

use crate::cluster::Cluster;
use crate::hardware::Hardware;

const AUDIT_INTERVAL_MS_MAX: u64 = 6000;
const CONVERGENCE_TIME_MAX: Duration = Duration::from_secs(60);

/// Remembers the hash that each region had at each sequence number, on any node at any time.
#[derive(Clone, Default)]
pub struct Auditor(Arc<Mutex<BTreeMap<(String, u64), u64>>>);

impl Auditor {
    /// Reads one in `share` of the node's replicas.
    async fn audit(&self, node: &Inspector, share: u64) -> Result<Vec<ReplicaDigest>, String> {
        // Two replicas of a region could otherwise be given to one machine.
        let addresses = node.member_addresses();
        let are_distinct = BTreeSet::from_iter(&addresses).len() == addresses.len();
        assert!(are_distinct, "two members share an address: {addresses:?}");
        let digests = node
            .digests(|_| random::below(share) == 0)
            .await
            .map_err(|it| format!("a replica cannot be read: {it}"))?;
        for ReplicaDigest { region, sequence, hash } in &digests {
            if let Some(earlier) = self.0.lock().insert((region.clone(), *sequence), *hash) {
                probe::reached!("replicas compared");
                assert!(
                    earlier == *hash,
                    "replicas of region {region} differ at sequence {sequence}"
                );
            }
        }
        Ok(digests)
    }

    /// Audits a node now and then, for ever.
    pub async fn watch(&self, node: Inspector, hardware: &Hardware) -> Infallible {
        // A reading shows the node its rot, which does the scrub's work for it.
        let avoids_rot = random::below(2) == 0;
        loop {
            time::sleep(Duration::from_millis(random::below(AUDIT_INTERVAL_MS_MAX))).await;
            if avoids_rot && !hardware.disk().rotten_files().is_empty() {
                continue;
            }
            if let Err(error) = self.audit(&node, 2).await {
                assert!(hardware.excuses(&error), "{error}");
            }
        }
    }

    /// Waits until every node holds exactly the replicas that the catalog gives it, and each region's
    /// replicas have been seen equal. Not all at once: idle regions go on logging their upkeep.
    pub async fn await_convergence(
        &self,
        cluster: &Cluster,
    ) -> Result<BTreeSet<ReplicaDigest>, String> {
        let deadline = time::now() + CONVERGENCE_TIME_MAX;
        let mut agreed = BTreeSet::new();
        loop {
            match self.compare(cluster, &mut agreed).await {
                Err(_) if time::now() < deadline => time::sleep(Duration::from_millis(500)).await,
                result => {
                    return result
                        .map_err(|reason| format!("the replicas did not converge: {reason}"));
                }
            }
        }
    }

    async fn compare(
        &self,
        cluster: &Cluster,
        agreed: &mut BTreeSet<String>,
    ) -> Result<BTreeSet<ReplicaDigest>, String> {
        // Before any reading, so that the nodes must have found the rot by themselves.
        if let Some(file) = cluster.rotten_files().find(|file| file.ends_with(".sorted")) {
            return Err(format!("{file} is still rotten"));
        }
        require_balance(cluster)?;
        require_full_strength(cluster).await?;
        let (mut by_region, mut first_catalog) = (BTreeMap::<_, BTreeSet<_>>::new(), None);
        for (index, node) in cluster.inspectors().into_iter().enumerate() {
            let node = node.ok_or_else(|| format!("node {index} has not started"))?;
            let digests = self.audit(&node, 1).await?;
            let held: BTreeSet<String> =
                digests.iter().map(|digest| digest.region.clone()).collect();
            let catalog = node.catalog_regions();
            if !first_catalog.get_or_insert_with(|| catalog.clone()).keys().eq(catalog.keys()) {
                return Err(format!("the catalogs of nodes 0 and {index} differ"));
            }
            let assigned = catalog
                .into_iter()
                .filter_map(|(region, nodes)| nodes.contains(&node.node()).then_some(region))
                .collect();
            if let Some(region) = held.symmetric_difference(&assigned).next() {
                let problem = if held.contains(region) { "should not have" } else { "lacks" };
                return Err(format!("node {index} {problem} region {region}"));
            }
            for digest in digests {
                by_region.entry(digest.region.clone()).or_default().insert(digest);
            }
        }
        let equal = by_region.iter().filter(|(_, digests)| digests.len() == 1);
        agreed.extend(equal.map(|(region, _)| region.clone()));
        match by_region.iter().find(|(region, _)| !agreed.contains(*region)) {
            Some((_, digests)) => Err(format!("one region is both of {digests:?}")),
            None => Ok(by_region.into_values().flatten().collect()),
        }
    }
}

/// Requires that every group has as many voters as it should, all on nodes that are running, and
/// that the catalog knows them.
pub async fn require_full_strength(cluster: &Cluster) -> Result<(), String> {
    let nodes: Option<Vec<Inspector>> = cluster.inspectors().into_iter().collect();
    let nodes = nodes.ok_or("a node has not started")?;
    let running: Vec<_> = nodes.iter().map(Inspector::node).collect();
    let wanted = nodes.len().min(3);
    for node in &nodes {
        for (group, members) in node.members().await {
            // The coordination group has no use for a second voter without a third.
            let is_strong = members.voters.len() >= wanted || (group.table == 0 && wanted < 3);
            let are_running = members.all().all(|member| running.contains(&member.node()));
            if !(is_strong && are_running && members.former_voters.is_empty()) {
                return Err(format!("on {}, group {group} has {members:?}", node.node()));
            }
        }
        for (region, replicas) in node.catalog_regions() {
            if replicas.len() != wanted || !replicas.iter().all(|it| running.contains(it)) {
                return Err(format!("the catalog gives region {region} to {replicas:?}"));
            }
        }
    }
    Ok(())
}

/// Requires that nothing is on the move, and that the nodes hold equal shares unless racks forbid it.
fn require_balance(cluster: &Cluster) -> Result<(), String> {
    let nodes: Vec<Inspector> = cluster.inspectors().into_iter().flatten().collect();
    let catalog = nodes.first().ok_or("no node has started")?.catalog();
    if let Some(region) = catalog.regions().find(|region| !region.is_at_rest()) {
        return Err(format!("a region is still on the move: {region:?}"));
    }
    let serves = |node: &Inspector| {
        catalog
            .nodes()
            .get(&node.node())
            .is_some_and(|it| it.duty == Duty::Serving && it.state.is_member())
    };
    if let Some(node) = nodes.iter().find(|node| !serves(node)) {
        return Err(format!("{} has yet to leave", node.node()));
    }
    let share = |node: &Inspector| catalog.regions().filter(|it| it.involves(node.node())).count();
    let shares: BTreeSet<usize> = nodes.iter().map(share).collect();
    let are_even = shares.last().zip(shares.first()).is_some_and(|(most, least)| most - least <= 1);
    let has_racks = catalog.nodes().values().any(|node| node.rack.is_some());
    match catalog.is_balanced() && (are_even || has_racks) {
        true => Ok(()),
        false => Err(format!("the nodes are not balanced, with {shares:?} replicas")),
    }
}
