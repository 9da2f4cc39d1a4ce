//! Procedures and the catalog.

use basaltdb_client::model::Procedure;
use basaltdb_client::{Error, Refusal, TableState};
use basaltdb_wire::{Call, MasterCall, ProcedureState, Reply};

use crate::mock::{Mock, Step, patient, table_name};

fn state(state: ProcedureState) -> Step {
    Step::Answer(Reply::Procedure(state))
}

#[tokio::test]
async fn a_change_keeps_its_nonce_from_node_to_node_and_waits_for_its_procedure() {
    let mock = Mock::start(3).await;
    let no_master = Step::Refuse(Refusal::MasterUnavailable("electing".into()));
    mock.script([no_master, Step::HangUp, Step::Succeed, state(ProcedureState::Running)]);
    mock.client(patient()).await.admin().disable_table(&table_name()).await.unwrap();
    let (nodes, calls): (Vec<_>, Vec<_>) = mock.world().log.clone().into_iter().unzip();
    assert!(matches!(calls[0], Call::Master(MasterCall::Start { nonce: Some(_), .. })));
    assert!(calls[0] == calls[1] && calls[1] == calls[2]);
    assert!(nodes[0] != nodes[1] && nodes[1] != nodes[2]);
    assert_eq!(calls[3..], vec![Call::Master(MasterCall::ProcedureResult(7)); 2]);
}

#[tokio::test]
async fn only_the_procedure_itself_can_settle_a_doubt() {
    let mock = Mock::start(1).await;
    let admin = mock.client(patient()).await.admin();
    let refusal = Refusal::TableNotDisabled("t".into());
    mock.script([
        Step::HangUp,
        Step::Succeed,
        state(ProcedureState::Finished(Err(refusal.clone()))),
    ]);
    assert_eq!(admin.drop_table(&table_name()).await, Err(refusal.clone().into()));
    for script in
        [[Step::HangUp, Step::Refuse(refusal)], [Step::Succeed, state(ProcedureState::NotFound)]]
    {
        mock.script(script);
        assert!(admin.drop_table(&table_name()).await.unwrap_err().is_outcome_unknown());
    }
}

#[tokio::test]
async fn the_catalog_is_read_from_meta() {
    let mock = Mock::start(2).await;
    mock.place(&[("", 0), ("m", 1)]);
    let regions = mock.world().regions.clone();
    mock.world().stale_views.push((0, regions[..1].to_vec()));
    let admin = mock.client(patient()).await.admin();
    assert_eq!(admin.regions(&table_name()).await.unwrap(), regions);
    assert_eq!(admin.table_state(&table_name()).await, Ok(TableState::Enabled));
    assert_eq!(admin.table_exists(&"other".parse().unwrap()).await, Ok(false));
    let region = &regions[1].region;
    assert_eq!(admin.find_region(region.encoded_name()).await.as_ref(), Ok(region));

    assert!(matches!(
        admin.split_table(&table_name(), Some("m".into())).await,
        Err(Error::Refused(_))
    ));
    admin.split_table(&table_name(), Some("p".into())).await.unwrap();
    let split = Procedure::SplitRegion { region: region.clone(), key: Some("p".into()) };
    let first = mock.world().log[0].1.clone();
    assert!(
        matches!(first, Call::Master(MasterCall::Start { procedure, .. }) if procedure == split)
    );
}
