//! What HBase's clients read to find the cluster and its tables.

use std::io::{Read, Write};
use std::net::TcpStream;

use basaltdb_testkit::Basalt;
use basaltdb_testkit::client::{Get, Namespace, Put, Row, Scan};

const EXISTS: u32 = 3;
const GET_DATA: u32 = 4;
const GET_CHILDREN: u32 = 8;
const NO_NODE: i32 = -101;

struct ZooKeeper(TcpStream);

impl ZooKeeper {
    fn connect(basalt: &Basalt) -> Self {
        let mut session = Self(TcpStream::connect(basalt.zookeeper_addresses()[0]).unwrap());
        session.exchange(&[&[0; 12][..], &90_000_u32.to_be_bytes(), &[0; 12]].concat());
        session
    }

    fn exchange(&mut self, packet: &[u8]) -> Vec<u8> {
        let mut length = (packet.len() as u32).to_be_bytes();
        self.0.write_all(&[&length, packet].concat()).unwrap();
        self.0.read_exact(&mut length).unwrap();
        let mut reply = vec![0; u32::from_be_bytes(length) as usize];
        self.0.read_exact(&mut reply).unwrap();
        reply
    }

    /// The reply's body as text, or its error code.
    fn ask(&mut self, opcode: u32, path: &str) -> Result<String, i32> {
        let head = [1, opcode, path.len() as u32].map(u32::to_be_bytes).concat();
        let reply = self.exchange(&[&head, path.as_bytes(), &[0]].concat());
        match i32::from_be_bytes(reply[12..16].try_into().unwrap()) {
            0 => Ok(String::from_utf8_lossy(&reply[16..]).into()),
            code => Err(code),
        }
    }
}

#[tokio::test]
async fn every_parent_znode_shows_the_cluster_and_the_states_of_its_tables() {
    let basalt = Basalt::start().unwrap();
    let client = basalt.client().await.unwrap();
    basalt.create_table("on", ["f"]).await.unwrap();
    let off = basalt.create_table("master", ["f"]).await.unwrap();
    client.admin().disable_table(off.name()).await.unwrap();
    let mut zookeeper = ZooKeeper::connect(&basalt);
    for parent in ["/hbase", "/hbase-unsecure", "/company/prod/hbase"] {
        let mut ask = |opcode, path| zookeeper.ask(opcode, &format!("{parent}{path}"));
        assert!(ask(EXISTS, "").is_ok());
        assert!(ask(GET_CHILDREN, "").unwrap().contains("meta-region-server"));
        assert!(ask(GET_DATA, "/hbaseid").unwrap().contains(client.cluster_id()));
        let server = format!("127.0.0.1,{},", basalt.addresses()[0].port);
        assert!(ask(GET_CHILDREN, "/rs").unwrap().contains(&server));
        assert!(ask(GET_DATA, "/table/on").unwrap().contains("PBUF\x08\x00"));
        assert!(ask(GET_DATA, "/table/master").unwrap().contains("PBUF\x08\x01"));
        for absent in ["/table/other", "/table/", "/meta-region-server-1", "/balancer"] {
            assert_eq!(ask(GET_DATA, absent), Err(NO_NODE), "{absent}");
        }
    }
}

#[tokio::test]
async fn namespaces_can_be_read_as_a_table() {
    let basalt = Basalt::start().unwrap();
    let client = basalt.client().await.unwrap();
    client.admin().create_namespace(Namespace::new("n")).await.unwrap();
    let table = client.table("hbase:namespace".parse().unwrap());
    let keys = async |scan: Scan| {
        let rows: Vec<Row> = table.scan(scan).collect().await.unwrap();
        rows.iter().map(|row| String::from_utf8_lossy(row.key()).into()).collect::<Vec<String>>()
    };
    assert_eq!(keys(Scan::new()).await, ["default", "hbase", "n"]);
    assert_eq!(keys(Scan::new().reversed()).await, ["n", "hbase", "default"]);
    assert_eq!(table.get(Get::new("n")).await.unwrap().value("info", "d"), Some(&b"\n\x01n"[..]));
    let refusal = table.put(Put::new("m").column("info", "d", "")).await.unwrap_err();
    assert!(refusal.to_string().contains("read-only"), "{refusal}");
}

/// Java's asynchronous client reads a table's state as of its own clock.
#[tokio::test]
async fn a_client_whose_clock_is_behind_sees_the_catalog() {
    let basalt = Basalt::start().unwrap();
    basalt.create_table("t", ["f"]).await.unwrap();
    let meta = basalt.client().await.unwrap().table("hbase:meta".parse().unwrap());
    assert!(meta.exists(Get::new("t").time_range(0..1_000_000)).await.unwrap());
}
