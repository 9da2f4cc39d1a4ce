//! Commands that move regions and set the master's switches.

use basaltdb_client::{ServerName, Switch};

use super::Command;
use crate::shell::arguments::{Argument, Arguments};
use crate::shell::failure::{Failure, Result};
use crate::shell::request::PlacementRequest;

pub const MOVE: Command = Command {
    name: "move",
    summary: "Moves a region to a server, or to any other.",
    details: "\
move '1f784e893b7c79203d9b11931031518f'
move '1f784e893b7c79203d9b11931031518f', 'host1,16000,1700000000000'

list_regions shows both names. The balancer may move the region on, unless it is off.",
    plan: |arguments| {
        let region = arguments.required("region name")?.bytes()?;
        let server = arguments.optional().as_ref().map(server_name).transpose()?;
        Ok(PlacementRequest::Move(region, server).into())
    },
};

fn server_name(argument: &Argument) -> Result<ServerName> {
    let text = argument.string()?;
    let parse = || {
        let (address, start_code) = text.rsplit_once(',')?;
        let address = address.replacen(',', ":", 1).parse().ok()?;
        Some(ServerName { address, start_code: start_code.parse().ok()? })
    };
    parse().ok_or_else(|| Failure::at(argument.span, "Name a server as 'HOST,PORT,STARTCODE'."))
}

pub const BALANCER: Command = Command {
    name: "balancer",
    summary: "Runs the balancer, unless it is off. Basalt's runs all the time.",
    details: "balancer",
    plan: |_| Ok(PlacementRequest::Balance.into()),
};

pub const BALANCE_SWITCH: Command = Command {
    name: "balance_switch",
    summary: "Turns the balancer on or off, and says what it was.",
    details: "balance_switch false",
    plan: |arguments| Ok(PlacementRequest::Set(Switch::Balancer, setting(arguments)?).into()),
};

pub const BALANCER_ENABLED: Command = Command {
    name: "balancer_enabled",
    summary: "Says whether the balancer is on.",
    details: "balancer_enabled",
    plan: |_| Ok(PlacementRequest::IsOn(Switch::Balancer).into()),
};

pub const SPLITORMERGE_SWITCH: Command = Command {
    name: "splitormerge_switch",
    summary: "Turns splits or merges on or off, and says what they were.",
    details: "splitormerge_switch 'SPLIT', false",
    plan: |arguments| Ok(PlacementRequest::Set(switch(arguments)?, setting(arguments)?).into()),
};

pub const SPLITORMERGE_ENABLED: Command = Command {
    name: "splitormerge_enabled",
    summary: "Says whether splits or merges are on.",
    details: "splitormerge_enabled 'SPLIT'\nsplitormerge_enabled 'MERGE'",
    plan: |arguments| Ok(PlacementRequest::IsOn(switch(arguments)?).into()),
};

fn switch(arguments: &mut Arguments) -> Result<Switch> {
    arguments.required("switch")?.choice(&[("SPLIT", Switch::Splits), ("MERGE", Switch::Merges)])
}

/// HBase takes the word in quotes too.
fn setting(arguments: &mut Arguments) -> Result<bool> {
    let setting = arguments.required("setting, true or false")?;
    let quoted = |error| setting.choice(&[("true", true), ("false", false)]).or(Err(error));
    setting.boolean().or_else(quoted)
}
