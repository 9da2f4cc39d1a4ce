//! The `--connect` option, and connecting with it.

use std::time::Duration;

use anyhow::{Result, anyhow};
use basaltdb_client::{Address, Client, ClientOptions};
use futures::future::{pending, select_ok};
use tokio::net::TcpStream;

/// How long the client may try before we look whether anything listens at all.
const PROBE_DELAY: Duration = Duration::from_millis(200);

#[derive(Debug, Clone, clap::Args)]
pub struct Cluster {
    /// Nodes of Basalt, or masters of HBase
    #[arg(
        long,
        env = "BASALT_CONNECT",
        value_name = "HOST:PORT,...",
        value_delimiter = ',',
        default_value = "127.0.0.1:16000"
    )]
    connect: Vec<Address>,
}

impl Cluster {
    pub async fn connect(&self) -> Result<Client> {
        self.connect_with(ClientOptions::default()).await
    }

    pub async fn connect_with(&self, options: ClientOptions) -> Result<Client> {
        let cause = tokio::select! {
            client = Client::connect(self.connect.clone(), options) => match client {
                Ok(client) => return Ok(client),
                Err(error) => error.to_string(),
            },
            error = self.all_refuse() => error.to_string(),
        };
        let addresses: Vec<_> = self.connect.iter().map(Address::to_string).collect();
        Err(anyhow!(
            "cannot reach a server at {}: {cause}. Start one with `basalt start`, or give the \
             address of its RPC port with --connect HOST:PORT.",
            addresses.join(", ")
        ))
    }

    /// Finishes only if no address takes a connection. The client would go on trying for seconds.
    async fn all_refuse(&self) -> std::io::Error {
        tokio::time::sleep(PROBE_DELAY).await;
        let attempts =
            self.connect.iter().map(|to| Box::pin(TcpStream::connect((&*to.host, to.port))));
        match select_ok(attempts).await.err() {
            Some(error) => error,
            None => pending().await,
        }
    }
}
