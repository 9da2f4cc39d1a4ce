//! Finding regions and nodes.

use std::time::Duration;

use basaltdb_client::{Client, ClientOptions, Error, Get, Refusal, Table};

use crate::mock::{Mock, Step, busy, hasty, not_serving, patient};

async fn get(table: &Table, key: &str) {
    assert_eq!(table.get(Get::new(key)).await.unwrap().key(), key.as_bytes());
}

fn moved(mock: &Mock, node: usize, term: u64) -> Step {
    Step::Refuse(Refusal::Moved { server: mock.world().nodes[node].clone(), term })
}

#[tokio::test]
async fn a_newer_hint_is_followed_and_an_older_one_is_not() {
    let mock = Mock::start(3).await;
    let table = mock.table(patient()).await;
    get(&table, "r").await;
    let new_leader = mock.world().nodes[1].clone();
    mock.world().regions[0].server = new_leader;
    mock.script([moved(&mock, 1, 6), Step::Refuse(busy())]);
    get(&table, "r").await;
    assert_eq!((mock.nodes_called(), mock.world().lookup_count), (vec![0, 0, 1, 1], 1));

    mock.script([moved(&mock, 2, 5)]);
    get(&table, "r").await;
    assert_eq!((&mock.nodes_called()[4..], mock.world().lookup_count), (&[1, 1][..], 2));
}

#[tokio::test]
async fn calls_follow_a_split() {
    let mock = Mock::start(2).await;
    let table = mock.table(patient()).await;
    get(&table, "a").await;
    mock.place(&[("", 0), ("m,", 1)]);
    for key in ["m,", "m", "z"] {
        get(&table, key).await;
    }
    assert_eq!(mock.nodes_called(), [0, 0, 1, 0, 1]);
}

#[tokio::test]
async fn the_client_outlives_the_only_node_that_it_was_told_of() {
    let mut mock = Mock::start(3).await;
    let table = mock.table(patient()).await;
    get(&table, "r").await;
    mock.kill(0);
    mock.kill(1);
    mock.place(&[("", 2)]);
    get(&table, "r").await;
}

#[tokio::test]
async fn the_client_leaves_a_node_that_keeps_giving_stale_locations() {
    let mock = Mock::start(2).await;
    let stale = mock.world().regions.clone();
    mock.world().stale_views.push((0, stale));
    mock.place(&[("", 1)]);
    get(&mock.table(patient()).await, "r").await;
    assert_eq!(mock.nodes_called(), [0, 0, 1]);
}

#[tokio::test]
async fn a_silent_connection_is_replaced() {
    let mock = Mock::start(1).await;
    let options = ClientOptions { attempt_timeout: Duration::from_millis(500), ..patient() };
    let table = mock.table(options).await;
    get(&table, "r").await;
    let before = mock.world().data_connection_count;
    mock.script([Step::StaySilent]);
    get(&table, "r").await;
    assert!(mock.world().data_connection_count > before);
}

#[tokio::test]
async fn connecting_passes_over_dead_addresses_and_names_the_last() {
    let mut mock = Mock::start(2).await;
    mock.kill(0);
    let addresses: Vec<_> = mock.world().nodes.iter().map(|node| node.address.clone()).collect();
    assert!(Client::connect(addresses.clone(), patient()).await.unwrap().is_basalt());
    let error = Client::connect([addresses[0].clone()], hasty()).await.unwrap_err();
    assert!(error.to_string().contains(&format!("cannot connect to {}", addresses[0])), "{error}");
    assert!(matches!(Client::connect([], patient()).await, Err(Error::Refused(_))));
}

#[tokio::test]
async fn hbase_not_serving_a_disabled_table_is_final() {
    let mock = Mock::start(1).await;
    mock.world().is_hbase = true;
    mock.world().is_disabled = true;
    mock.script(vec![not_serving(); 5]);
    let result = mock.table(patient()).await.get(Get::new("r")).await;
    assert_eq!(result, Err(Refusal::TableNotEnabled("t".into()).into()));
}
