//! What needs no HBase: the goldens, and a few seeds on Basalt.

use basaltdb_client::{Delete, Get, Put};
use basaltdb_reference::Operation;
use basaltdb_testkit::Basalt;
use futures::future::join_all;

use crate::case::Case;
use crate::run::run;
use crate::server::Server;
use crate::{goldens, shrink};

async fn start() -> (Basalt, Server) {
    let basalt = Basalt::start().unwrap();
    let server = Server::new(basalt.client().await.unwrap());
    (basalt, server)
}

#[tokio::test]
async fn basalt_and_the_model_give_the_golden_answers() {
    let (_basalt, server) = start().await;
    let goldens = goldens::all();
    let results = join_all(goldens.iter().map(|golden| golden.check(&server))).await;
    let failures = goldens.iter().zip(results).filter_map(|(golden, result)| {
        let error = golden.check_model().and(result).err()?;
        Some(format!("{}: {error:#}", golden.name))
    });
    let failures: Vec<_> = failures.collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[tokio::test]
async fn basalt_equals_the_model() {
    let (_basalt, server) = start().await;
    let check = async |seed| {
        let case = Case::from_seed(seed, 500);
        if let (_, Some(difference)) = run(&server, &case).await.unwrap() {
            let (case, difference) = shrink::shrink(&server, case, difference).await.unwrap();
            panic!("seed {seed}\n{case}{difference}");
        }
    };
    join_all((0..16).map(check)).await;
}

/// The model knows nothing of read-only tables, which makes for a difference to find.
#[tokio::test]
async fn a_difference_is_found_and_shrunk() {
    let (_basalt, server) = start().await;
    let mut case = Case::from_seed(0, 0);
    case.schema.attributes.set("READONLY", true);
    let put = Put::new("r").column(case.schema.families[0].name.clone(), "q", "v");
    let write = basaltdb_client::RowMutations::new().with(put).with(Delete::new("r"));
    case.operations = vec![Operation::Get(Get::new("r").into()); 20];
    case.operations.insert(10, Operation::Write(write.into()));

    let difference = run(&server, &case).await.unwrap().1.expect("the write is refused");
    assert_eq!(difference.step, 11);
    let (case, _) = shrink::shrink(&server, case, difference).await.unwrap();
    assert_eq!(case.operations, [Operation::Write(Delete::new("r").into())]);
}
