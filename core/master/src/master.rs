//! The duties of whichever node leads the coordination group: liveness, the group's members, and
//! the goals of regions.

use basaltdb_replication::{GroupId, GroupStatus};
use basaltdb_runtime::probe;
use basaltdb_runtime::time::{self, Duration};

use crate::catalog::Command;
use crate::members::next_for_coordination;
use crate::standings::Standings;
use crate::{Catalog, Coordinator, Duty, NodeState, RegionRecord, balance};

const SURVEY_INTERVAL: Duration = Duration::from_millis(100);
/// Between two plans, while nothing is moving.
const STILL_INTERVAL: Duration = Duration::from_millis(500);
/// A node that is silent for this long is dead. If another has taken its address, it retires.
const SILENCE_MAX: Duration = Duration::from_secs(5);

pub async fn run(coordinator: Coordinator) {
    let mut leadership = coordinator.leadership.subscribe();
    loop {
        let term = leadership.wait_for(|it| it.is_serving).await.expect("we hold the sender").term;
        tracing::info!(term, "this node is the active master");
        probe::reached!("master elected");
        let (since, mut standings) = (time::now(), Standings::default());
        let mut next_plan = since;
        while let Some(status) = coordinator.replicator.status(GroupId::COORDINATION).await
            && status.leadership.is_serving
            && status.leadership.term == term
        {
            let catalog = coordinator.catalog();
            judge_liveness(&coordinator, &catalog, time::now() - since);
            let standings = standings.judge(&catalog, &status, &coordinator.options, time::now());
            next_for_coordination(&catalog, &status, &standings)
                .take(&coordinator, GroupId::COORDINATION);
            if next_plan <= time::now() {
                release_dead_leavers(&coordinator, &catalog, &status);
                let (version, goals) =
                    (catalog.goals_version(), balance::plan(&catalog, &standings));
                let is_still = goals.is_empty() && catalog.regions().all(RegionRecord::is_at_rest);
                next_plan = time::now() + if is_still { STILL_INTERVAL } else { SURVEY_INTERVAL };
                if !goals.is_empty() {
                    coordinator.send(&Command::SetGoals { version, goals });
                }
            }
            drop(catalog);
            time::sleep(SURVEY_INTERVAL).await;
        }
        time::sleep(SURVEY_INTERVAL).await;
    }
}

/// Every node answers the master's heartbeats, but had no reason to speak to it before it led.
fn judge_liveness(coordinator: &Coordinator, catalog: &Catalog, time_in_office: Duration) {
    for (&node, record) in catalog.nodes() {
        let is_local = node == coordinator.replicator.local().id;
        let silence =
            if is_local { Some(Duration::ZERO) } else { coordinator.replicator.silence_of(node) };
        let is_heard = silence.is_some_and(|silence| silence < SILENCE_MAX);
        let is_live = match record.state {
            NodeState::Dead if is_heard => true,
            NodeState::Live if !is_heard && time_in_office > SILENCE_MAX => false,
            NodeState::Replaced if !is_heard && time_in_office > SILENCE_MAX => {
                tracing::info!(%node, "retiring a node that has been replaced");
                coordinator.send(&Command::Retire(node));
                continue;
            }
            _ => continue,
        };
        tracing::info!(%node, address = %record.name.address, is_live, "a node's liveness changed");
        coordinator.send(&Command::SetLive { node, is_live });
    }
}

/// A live node asks for its release itself, once it holds nothing.
fn release_dead_leavers(coordinator: &Coordinator, catalog: &Catalog, status: &GroupStatus) {
    for (&id, node) in catalog.nodes() {
        let is_due = node.duty == Duty::Leaving && node.state == NodeState::Dead;
        if is_due && !status.members.has_voter_on(id) && catalog.is_unused(id) {
            coordinator.send(&Command::Release(id));
        }
    }
}
