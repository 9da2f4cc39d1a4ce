//! Sends requests to the cluster, and prints its answers.

mod admin;
mod namespaces;
mod rows;
mod schemas;

use basaltdb_client::Client;
use tokio::runtime::{Builder, Runtime};

use super::console::Console;
use super::failure::{Failure, Result};
use super::request::Request;
use super::session::Backend;
use super::value::Value;
use crate::cluster::Cluster;

pub struct Remote {
    cluster: Cluster,
    /// Made at the first request, so that `help` needs no server.
    client: Option<Client>,
    /// Whether Ctrl-C stops only the request, and not the process.
    is_attended: bool,
    runtime: Runtime,
}

impl Remote {
    pub fn new(cluster: Cluster) -> anyhow::Result<Self> {
        // The worker notices connections that close while the shell waits for its next line.
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        Ok(Self { cluster, client: None, is_attended: false, runtime })
    }

    /// Prepares for a person, who should hear of a wrong address before typing anything.
    pub fn attend(&mut self) -> anyhow::Result<()> {
        self.is_attended = true;
        self.client().map(drop)
    }

    fn client(&mut self) -> anyhow::Result<Client> {
        let client = self.client.take();
        let client = client.map_or_else(|| self.runtime.block_on(self.cluster.connect()), Ok)?;
        Ok(self.client.insert(client).clone())
    }
}

impl Backend for Remote {
    fn serve(&mut self, request: Request, console: &mut Console) -> Result<Value> {
        let client = self.client().map_err(Failure::Unreachable)?;
        self.runtime.block_on(async {
            tokio::select! {
                biased;
                Ok(()) = tokio::signal::ctrl_c(), if self.is_attended => {
                    Err(Failure::new("Interrupted. If this was a write, it may still take effect."))
                }
                outcome = send(&client, request, console) => outcome,
            }
        })
    }
}

async fn send(client: &Client, request: Request, console: &mut Console<'_>) -> Result<Value> {
    let admin = &client.admin();
    match request {
        Request::Status => admin::status(admin, console).await,
        Request::List(pattern) => admin::list(admin, &pattern, console).await,
        Request::Create(schema, split_keys) => {
            let name = schema.name.clone();
            admin.create_split_table(schema, split_keys).await?;
            console.line(format_args!("Created table {name}"))?;
            Ok(Value::Table(name))
        }
        Request::Split(name, key) => admin::split(admin, name, key).await,
        Request::Table(name, request) => admin::on_table(admin, &name, request, console).await,
        Request::Placement(request) => admin::place(admin, request, console).await,
        Request::Namespace(request) => namespaces::serve(admin, request, console).await,
        Request::Rows(name, request) => rows::serve(&client.table(name), request, console).await,
    }
}
