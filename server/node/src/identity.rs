//! The file that makes a folder a Basalt data folder, and says whose.
//!
//! It holds two copies, since no other node can say which of its members this folder is.

use basaltdb_master::Founder;
use basaltdb_model::codec;
use basaltdb_replication::{ClusterId, NodeId};
use basaltdb_runtime::disk::Disk;
use basaltdb_runtime::{probe, random};
use serde::{Deserialize, Serialize};

use crate::StartError;

const PATH: &str = "IDENTITY";
const NEXT_PATH: &str = "IDENTITY.next";
const MAGIC: &[u8] = b"Basalt data folder\n";
const BYTES_MAX: u64 = 1 << 20;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Identity {
    /// Drawn when the folder was made. It is how the cluster recognises the folder.
    pub token: u128,
    pub created_ms: u64,
    pub membership: Option<Membership>,
    /// The log has been opened, so if it is gone now, votes and acknowledged writes are too.
    pub has_log: bool,
    /// The nodes that this folder has been before, each until its log was found damaged.
    pub past_lives: Vec<NodeId>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Membership {
    pub cluster: ClusterId,
    pub node: NodeId,
    /// On the node that founded the cluster, the nodes that it began with.
    pub founders: Vec<Founder>,
}

impl Identity {
    /// Reads the folder's identity, or gives an empty folder one. Any other is left untouched.
    pub async fn open(disk: &dyn Disk, now_ms: u64) -> Result<Self, StartError> {
        let names = disk.list("").await?;
        if names.iter().any(|name| name == PATH) {
            // A crash of the process alone may have left the last rename unsynced.
            disk.sync_folder("").await?;
            return Self::read(disk).await;
        }
        if let Some(name) = names.into_iter().find(|name| name != NEXT_PATH && name != "lost+found")
        {
            return Err(StartError::ForeignFolder(format!("it holds {name:?} and no {PATH} file")));
        }
        let identity = Self::new(now_ms, Vec::new());
        identity.save(disk).await?;
        Ok(identity)
    }

    pub fn new(created_ms: u64, past_lives: Vec<NodeId>) -> Self {
        Self { token: random::u128(), created_ms, membership: None, has_log: false, past_lives }
    }

    async fn read(disk: &dyn Disk) -> Result<Self, StartError> {
        let file = disk.open(PATH).await?;
        let bytes = file.read_at(0, file.length().await?.min(BYTES_MAX) as usize).await?;
        let foreign = || StartError::ForeignFolder(format!("its {PATH} file is another program's"));
        let decode = |copy: &[u8]| -> Result<Self, _> {
            codec::unseal(copy.strip_prefix(MAGIC).ok_or_else(foreign)?)
                .map_err(StartError::IdentityUnreadable)
        };
        match <[&[u8]; 2]>::from(bytes.split_at(bytes.len() / 2)).map(decode) {
            [Ok(identity), Ok(_)] => Ok(identity),
            [Ok(identity), _] | [_, Ok(identity)] => {
                probe::reached!("identity mended");
                identity.save(disk).await.map(|()| identity)
            }
            [error, _] => error,
        }
    }

    pub async fn save(&self, disk: &dyn Disk) -> Result<(), StartError> {
        let file = disk.create(NEXT_PATH).await?;
        file.write_at(0, [MAGIC, &codec::seal(self)].concat().repeat(2).into()).await?;
        file.sync().await?;
        disk.rename(NEXT_PATH, PATH).await?;
        Ok(disk.sync_folder("").await?)
    }
}
