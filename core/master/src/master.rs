//! The duties of whichever node leads the coordination group: liveness, and the group's members.

use basaltdb_replication::GroupId;
use basaltdb_runtime::probe;
use basaltdb_runtime::time::{self, Duration};

use crate::catalog::Command;
use crate::members::next_for_coordination;
use crate::{Catalog, Coordinator, NodeState};

const SURVEY_INTERVAL: Duration = Duration::from_millis(100);
/// A node that is silent for this long is dead. If another has taken its address, it retires.
const SILENCE_MAX: Duration = Duration::from_secs(5);

pub async fn run(coordinator: Coordinator) {
    let mut leadership = coordinator.leadership.subscribe();
    loop {
        let term = leadership.wait_for(|it| it.is_serving).await.expect("we hold the sender").term;
        tracing::info!(term, "this node is the active master");
        probe::reached!("master elected");
        let since = time::now();
        while let Some(status) = coordinator.replicator.status(GroupId::COORDINATION).await
            && status.leadership.is_serving
            && status.leadership.term == term
        {
            let catalog = coordinator.catalog();
            judge_liveness(&coordinator, &catalog, time::now() - since);
            next_for_coordination(&catalog, &status).take(&coordinator, GroupId::COORDINATION);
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
