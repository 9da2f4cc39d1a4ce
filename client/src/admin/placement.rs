//! Moving regions, draining servers, and the master's switches.

use basaltdb_wire::{Malformed, MasterCall, Payload, PlacementCall, RegionName};

use crate::error::invalid;
use crate::retry::Effect;
use crate::{Admin, RegionInfo, Result, ServerName, Switch};

impl Admin {
    /// Has `to`, or any other server, serve a region, and waits until it does. The balancer may
    /// move it on at once, unless it is switched off.
    pub async fn move_region(&self, region: &RegionInfo, to: Option<&ServerName>) -> Result<()> {
        let region = RegionName(region.encoded_name().into());
        self.place(PlacementCall::Move { region, to: to.cloned() }, |_| Ok(())).await
    }

    /// Runs the balancer. Gives the number of moves under way, or `None` if it did not run.
    pub async fn balance(&self) -> Result<Option<u32>> {
        self.place(PlacementCall::Balance, Payload::into_move_count).await
    }

    /// Whether the balancer, splits or another of the master's activities is allowed.
    pub async fn is_switched_on(&self, switch: Switch) -> Result<bool> {
        self.look_up(MasterCall::IsOn(switch), Payload::into_flag).await
    }

    /// Sets a switch, and gives its value before the last attempt at that.
    pub async fn set_switch(&self, switch: Switch, is_on: bool) -> Result<bool> {
        if switch == Switch::Maintenance {
            return invalid("maintenance mode cannot be switched on a running cluster");
        }
        let call = MasterCall::SetSwitches { switches: vec![switch], is_on };
        self.ask(call, &mut self.retry(Effect::Repeatable), Payload::into_flag).await
    }

    /// Starts moving all regions off a server, which stays in the cluster and gets no new ones.
    pub async fn drain_server(&self, server: &ServerName) -> Result<()> {
        self.place(PlacementCall::Drain(vec![server.clone()]), |_| Ok(())).await
    }

    /// The servers that are drained, or are being drained.
    pub async fn drained_servers(&self) -> Result<Vec<ServerName>> {
        self.look_up(MasterCall::Placement(PlacementCall::Drained), Payload::into_servers).await
    }

    /// Lets a drained server take regions again.
    pub async fn restore_server(&self, server: &ServerName) -> Result<()> {
        let call = PlacementCall::Restore { server: server.clone(), regions: Vec::new() };
        self.place(call, |_| Ok(())).await
    }

    async fn place<T>(
        &self,
        call: PlacementCall,
        decode: fn(Payload) -> Result<T, Malformed>,
    ) -> Result<T> {
        self.ask(MasterCall::Placement(call), &mut self.retry(Effect::Repeatable), decode).await
    }
}
