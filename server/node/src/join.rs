//! How a new node finds its cluster, or founds one.
//!
//! A new node asks every master what it is. If any is a member of a cluster, the node joins through
//! it. If all are new, the first of them founds the cluster, with all of them as its members. So a
//! cluster forms only when every master agrees that none has state, and only one node forms it.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::io;
use std::net::IpAddr;

use basaltdb_master::{Founder, NodeState};
use basaltdb_model::{Address, ServerName};
use basaltdb_replication::framing::{self, GREETING_BYTES_MAX, Receiver};
use basaltdb_replication::{ClusterId, LocalNode, NodeId, Versions};
use basaltdb_runtime::net::{self, Stream};
use basaltdb_runtime::random;
use basaltdb_runtime::time::{self, Duration};
use futures::future::join_all;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;

use crate::StartError;
use crate::identity::{Identity, Membership};
use crate::rpc::Service;

pub const JOIN_PREAMBLE: &[u8; 6] = b"BsltJn";

const ASK_TIMEOUT: Duration = Duration::from_secs(1);
const JOIN_TIMEOUT: Duration = Duration::from_secs(8);
const REMOVAL_POLL: Duration = Duration::from_secs(1);
const POLLS_PER_SURVEY: usize = 10;
const RETRY_PAUSE: Duration = Duration::from_millis(100);

#[derive(Serialize, Deserialize)]
enum Question {
    /// With the asker's id, if it has one.
    WhoAreYou(Option<NodeId>),
    /// Could every region do without this member, whose log is damaged?
    CanBeSpared {
        cluster: ClusterId,
        node: NodeId,
    },
    Join(Founder),
    /// From a member that has come back at an address that the catalog lacks.
    Moved {
        cluster: ClusterId,
        node: NodeId,
        address: Address,
    },
}

#[derive(Serialize, Deserialize)]
enum Answer {
    New {
        node: Founder,
        masters: Vec<Address>,
    },
    Member {
        cluster: ClusterId,
        is_asker_gone: bool,
    },
    CanBeSpared(bool),
    Joined {
        cluster: ClusterId,
        node: NodeId,
    },
    NotNow(String),
    MoveNoted {
        node: NodeId,
        address: Address,
    },
    /// Never sent: the two have no protocol in common.
    Incompatible(String),
}

/// This node, as others who are looking for a cluster see it.
pub struct Applicant {
    own: Founder,
    /// Sorted.
    masters: Vec<Address>,
    source: IpAddr,
    cluster: Mutex<Option<ClusterId>>,
    /// It holds the remains of a member, so whatever the masters say, a cluster exists.
    has_lived: bool,
}

impl Applicant {
    pub fn new(identity: &Identity, name: ServerName, masters: &[Address], source: IpAddr) -> Self {
        let mut masters = masters.to_vec();
        masters.sort();
        masters.dedup();
        let (own, has_lived) =
            (Founder { token: identity.token, name }, !identity.past_lives.is_empty());
        let cluster = Mutex::new(identity.membership.as_ref().map(|membership| membership.cluster));
        Self { own, masters, source, cluster, has_lived }
    }

    pub fn name(&self) -> ServerName {
        self.own.name.clone()
    }

    /// To be called once membership is durable.
    pub fn set_cluster(&self, cluster: ClusterId) {
        *self.cluster.lock() = Some(cluster);
    }

    /// Answers a connection that opened with [`JOIN_PREAMBLE`].
    pub async fn answer(&self, mut stream: Stream, service: Option<&Service>) -> io::Result<()> {
        let question = async {
            Versions::OURS.agree(&mut stream).await?;
            Receiver::default().receive(&mut stream, GREETING_BYTES_MAX).await
        };
        let question = time::timeout(ASK_TIMEOUT, question).await??;
        let cluster = *self.cluster.lock();
        let answer = match (question, cluster, service) {
            (Question::WhoAreYou(_), None, _) => {
                Answer::New { node: self.own.clone(), masters: self.masters.clone() }
            }
            (Question::WhoAreYou(asker), Some(cluster), _) => {
                let is_gone =
                    |(asker, service): (_, &Service)| service.coordinator.catalog().is_gone(asker);
                let is_asker_gone = asker.zip(service).is_some_and(is_gone);
                Answer::Member { cluster, is_asker_gone }
            }
            (Question::CanBeSpared { cluster, node }, Some(ours), Some(service))
                if cluster == ours =>
            {
                match service.coordinator.current_catalog().await {
                    Ok(catalog) => Answer::CanBeSpared(catalog.can_spare(node, NodeState::Dead)),
                    Err(error) => Answer::NotNow(error.to_string()),
                }
            }
            (
                Question::Join(Founder { token, name }),
                Some(cluster),
                Some(Service { coordinator, .. }),
            ) => {
                // A founder is in the catalog from the start, and there is no master without it.
                let known = coordinator.catalog().node_with_token(token).map(|(node, _)| node);
                let admitted = if let Some(node) = known {
                    Ok(node)
                } else {
                    coordinator.admit(token, name).await
                };
                admitted.map_or_else(
                    |error| Answer::NotNow(error.to_string()),
                    |node| Answer::Joined { cluster, node },
                )
            }
            (Question::Moved { cluster, node, address }, _, Some(Service { replicator, .. }))
                if cluster == replicator.local().cluster =>
            {
                replicator.hear_from(node, address);
                let LocalNode { id, address, .. } = replicator.local().clone();
                Answer::MoveNoted { node: id, address }
            }
            _ => Answer::NotNow("it is starting".into()),
        };
        framing::send(&mut stream, &answer).await
    }

    async fn ask(&self, master: &Address, question: Question) -> Answer {
        let patience = match question {
            Question::Join(_) | Question::CanBeSpared { .. } => JOIN_TIMEOUT,
            _ => ASK_TIMEOUT,
        };
        let exchange = async {
            let mut stream = net::connect(&master.host, master.port, Some(self.source)).await?;
            stream.write_all(JOIN_PREAMBLE).await?;
            Versions::OURS.agree(&mut stream).await?;
            framing::send(&mut stream, &question).await?;
            Receiver::default().receive(&mut stream, GREETING_BYTES_MAX).await
        };
        let answer =
            time::timeout(patience, exchange).await.unwrap_or_else(|elapsed| Err(elapsed.into()));
        answer.unwrap_or_else(|error| match error.kind() {
            io::ErrorKind::Unsupported => Answer::Incompatible(error.to_string()),
            _ => Answer::NotNow(error.to_string()),
        })
    }

    async fn survey(&self, asker: Option<NodeId>) -> Vec<(&Address, Answer)> {
        join_all(
            self.masters
                .iter()
                .map(async |master| (master, self.ask(master, Question::WhoAreYou(asker)).await)),
        )
        .await
    }

    /// Waits for as long as it takes, saying in the log what for.
    pub async fn find_cluster(&self) -> Result<Membership, StartError> {
        let mut last_reason = String::new();
        loop {
            match self.try_to_find_cluster().await? {
                Ok(membership) => return Ok(membership),
                Err(reason) if reason == last_reason => {}
                Err(reason) => {
                    tracing::info!("waiting for the masters: {reason}");
                    last_reason = reason;
                }
            }
            time::sleep(RETRY_PAUSE).await;
        }
    }

    /// The inner error is a reason to try again.
    async fn try_to_find_cluster(&self) -> Result<Result<Membership, String>, StartError> {
        let (mut founders, mut obstacles, mut has_cluster) =
            (Vec::<Founder>::new(), Vec::new(), false);
        let (mut differing, mut incompatible) = (None, None);
        for (master, mut answer) in self.survey(None).await {
            if matches!(answer, Answer::Member { .. }) {
                has_cluster = true;
                answer = self.ask(master, Question::Join(self.own.clone())).await;
            }
            match answer {
                Answer::Joined { cluster, node } => {
                    return Ok(Ok(Membership { cluster, node, founders: Vec::new() }));
                }
                Answer::New { masters, .. } if masters != self.masters => {
                    differing = Some(master.clone())
                }
                // Two addresses may lead to one node.
                Answer::New { node, .. } if founders.contains(&node) => {}
                Answer::New { node, .. } => founders.push(node),
                Answer::Incompatible(reason) => {
                    obstacles.push(format!("{master}: {reason}"));
                    incompatible =
                        Some(StartError::Incompatible { master: master.clone(), reason });
                }
                Answer::NotNow(reason) => obstacles.push(format!("{master}: {reason}")),
                _ => obstacles.push(format!("{master}: it did not answer the request to join")),
            }
        }
        if let Some(error) = incompatible.filter(|_| !has_cluster) {
            return Err(error);
        }
        // A master with no list of its own is about to found a cluster that we can join.
        if let Some(master) = differing.filter(|_| !has_cluster && founders.contains(&self.own)) {
            return Err(StartError::MastersDiffer(master));
        }
        if self.masters.is_empty() {
            founders.push(self.own.clone());
        }
        Ok(match founders.first() {
            _ if !obstacles.is_empty() => Err(obstacles.join("; ")),
            _ if self.has_lived => Err("none of them is a member of a cluster".into()),
            Some(first) if *first == self.own => {
                Ok(Membership { cluster: ClusterId(random::u128()), node: NodeId(1), founders })
            }
            _ => Err("the first of them has yet to found the cluster".into()),
        })
    }

    /// Whether the cluster holds everything that this member did. Waits for a master that can tell.
    pub async fn can_be_spared(&self, &Membership { cluster, node, .. }: &Membership) -> bool {
        let others = self.masters.iter().filter(|master| **master != self.own.name.address);
        let mut has_warned = false;
        for master in others.cycle() {
            match self.ask(master, Question::CanBeSpared { cluster, node }).await {
                Answer::CanBeSpared(verdict) => return verdict,
                Answer::NotNow(reason) | Answer::Incompatible(reason) if !has_warned => {
                    tracing::warn!("the log is damaged; waiting for a master: {master}: {reason}");
                    has_warned = true;
                }
                _ => time::sleep(RETRY_PAUSE).await,
            }
        }
        false
    }

    /// Keeps telling the masters and the known nodes where this member now is. Only the catalog can
    /// record that, and it may have no majority until nodes that all moved have found each other.
    pub async fn announce_move(
        &self,
        Service { replicator, coordinator, .. }: &Service,
    ) -> Infallible {
        let LocalNode { cluster, id: node, address, .. } = replicator.local().clone();
        loop {
            let catalog = coordinator.catalog();
            let known = catalog.nodes().values().map(|known| &known.name.address);
            let others: BTreeSet<_> =
                known.chain(&self.masters).filter(|it| **it != address).collect();
            let tell = async |other| {
                let question = Question::Moved { cluster, node, address: address.clone() };
                if let Answer::MoveNoted { node, address } = self.ask(other, question).await {
                    replicator.hear_from(node, address);
                }
            };
            join_all(others.into_iter().map(tell)).await;
            time::sleep(RETRY_PAUSE).await;
        }
    }

    /// A node that was cut off when it was removed hears no more from the catalog, so it also asks.
    pub async fn await_removal(&self, Service { replicator, coordinator, .. }: &Service) {
        let node = replicator.local().id;
        let says_gone = |(_, answer): &(_, Answer)| {
            matches!(answer, Answer::Member { is_asker_gone: true, .. })
        };
        for is_time_to_ask in (1..=POLLS_PER_SURVEY).map(|it| it == POLLS_PER_SURVEY).cycle() {
            time::sleep(REMOVAL_POLL).await;
            if coordinator.catalog().is_gone(node)
                || is_time_to_ask && self.survey(Some(node)).await.iter().any(says_gone)
            {
                return;
            }
        }
    }

    /// Refuses a folder if more of the masters that answer belong to other clusters than to its own,
    /// or if its cluster has done away with it.
    pub async fn check_membership(&self, membership: &Membership) -> Result<(), StartError> {
        let (ours, mut own_count, mut foreign) = (membership.cluster, 0, Vec::new());
        for (master, answer) in self.survey(Some(membership.node)).await {
            match answer {
                Answer::Incompatible(reason) => {
                    // It may be about to be upgraded too.
                    tracing::warn!("cannot talk to master {master}: {reason}");
                }
                Answer::Member { cluster, .. } if cluster != ours => {
                    foreign.push((master.clone(), cluster));
                }
                Answer::Member { is_asker_gone: true, .. } => {
                    return Err(StartError::Gone(membership.node));
                }
                Answer::Member { .. } => own_count += 1,
                _ => {}
            }
        }
        match foreign.into_iter().nth(own_count) {
            Some((master, theirs)) => Err(StartError::ForeignCluster { ours, theirs, master }),
            None => Ok(()),
        }
    }
}
