//! Looking at regions, and splitting, flushing and compacting them.

use std::collections::BTreeMap;
use std::ops::Bound;

use basaltdb_model::Procedure;
use basaltdb_wire::{AdminCall, Call, Malformed, MasterCall, Payload, RegionName, meta};
use bytes::Bytes;

use super::{not_found, unreadable};
use crate::directory::Role;
use crate::error::{Failure, invalid};
use crate::retry::Effect;
use crate::{
    Admin, ClusterStatus, CompactionState, Error, IntoBytes, Printable, Refusal, RegionInfo,
    RegionLocation, RegionStatus, Result, TableName,
};

impl Admin {
    /// A table's regions in key order, without gaps or overlaps, and their servers.
    pub async fn regions(&self, name: &TableName) -> Result<Vec<RegionLocation>> {
        if meta::is_table(name) {
            return invalid("hbase:meta does not list its own region");
        }
        let mut retry = self.retry(Effect::None);
        loop {
            let entries = self.read_meta(Some(name)).await?;
            if entries.is_empty() {
                return Err(not_found(name));
            }
            let located: Vec<_> = entries.into_iter().filter_map(|it| it.into_location()).collect();
            let ranges = || located.iter().map(|location| &location.region.range);
            let open = &Bytes::new();
            let starts = ranges().map(|range| &range.start).chain([open]);
            if !located.is_empty()
                && starts.eq([open].into_iter().chain(ranges().map(|it| &it.end)))
            {
                return Ok(located);
            }
            let reason = format!("the regions of table {name} are changing");
            self.client.cluster.directory.distrust(Role::Meta, None);
            retry.after(Failure::Unsent(reason)).await?;
        }
    }

    /// The region with this full or encoded name.
    pub async fn find_region(&self, name: impl IntoBytes) -> Result<RegionInfo> {
        let name = RegionName(name.into_bytes());
        let mut regions =
            self.read_meta(name.table().as_ref()).await?.into_iter().map(|it| it.region);
        let found = regions.find(|region| region.encoded_name().as_bytes() == name.encoded());
        found.ok_or_else(|| Refusal::UnknownRegion(name.to_string()).into())
    }

    /// Splits the region that holds `key` there. Without a key it splits every region that can be
    /// split, each where its server sees fit, and is refused only if none can.
    pub async fn split_table(&self, name: &TableName, key: Option<Bytes>) -> Result<()> {
        let regions = self.regions(name).await?.into_iter().map(|location| location.region);
        let mut verdict = None;
        for region in regions.filter(|it| key.as_ref().is_none_or(|key| it.range.contains(key))) {
            match self.split_region(&region, key.clone()).await {
                Ok(()) => verdict = Some(Ok(())),
                Err(refusal @ Error::Refused(_)) => verdict = verdict.or(Some(Err(refusal))),
                Err(error) if verdict == Some(Ok(())) && !error.is_outcome_unknown() => {
                    let cause = format!("only some regions were split: {error}");
                    return Err(Error::OutcomeUnknown { cause });
                }
                Err(error) => return Err(error),
            }
        }
        verdict.expect("the regions cover every key")
    }

    /// Splits a region at `key`, or where its server sees fit.
    pub async fn split_region(&self, region: &RegionInfo, key: Option<Bytes>) -> Result<()> {
        if let Some(key) = key.as_ref().filter(|key| region.range.split_at(key).is_none()) {
            let (range, key) = (&region.range, Printable(key));
            return invalid(format!("the region {range:?} cannot be split at {key:?}"));
        }
        self.run(Procedure::SplitRegion { region: region.clone(), key }).await
    }

    /// Writes a table's memstores to files. Nothing needs this: the log makes writes durable.
    pub async fn flush_table(&self, name: &TableName) -> Result<()> {
        self.run(Procedure::FlushTable { table: name.clone(), families: Vec::new() }).await
    }

    /// Asks every region to merge some of its files. It goes on after this returns.
    pub async fn compact_table(&self, name: &TableName) -> Result<()> {
        self.request_compaction(name, false).await
    }

    /// Asks every region to rewrite all its files, without delete markers and what they hide.
    /// It goes on after this returns, until [`Self::compaction_state`] says that it is over.
    pub async fn major_compact_table(&self, name: &TableName) -> Result<()> {
        self.request_compaction(name, true).await
    }

    async fn request_compaction(&self, name: &TableName, is_major: bool) -> Result<()> {
        let call = |region| AdminCall::Compact { region, is_major, family: None };
        self.ask_each_region(name, Effect::Repeatable, call, |_| Ok(())).await.map(drop)
    }

    /// The compactions that the leaders of a table's regions have yet to finish.
    pub async fn compaction_state(&self, name: &TableName) -> Result<CompactionState> {
        let states = self.ask_each_region(
            name,
            Effect::None,
            AdminCall::Region,
            Payload::into_compaction_state,
        );
        Ok(states.await?.into_iter().fold(CompactionState::None, CompactionState::and))
    }

    /// Walks the key space, so no part of it is missed when regions split or move meanwhile.
    async fn ask_each_region<T>(
        &self,
        name: &TableName,
        effect: Effect,
        call: impl Fn(RegionName) -> AdminCall,
        decode: fn(Payload) -> Result<T, Malformed>,
    ) -> Result<Vec<T>> {
        let table = self.client.table(name.clone());
        let (mut answers, mut key, mut retry) = (Vec::new(), Bytes::new(), self.retry(effect));
        loop {
            let deadline = retry.backoff.deadline;
            let attempt = async {
                let location = table.locate(Bound::Included(&key), deadline).await?;
                let reply =
                    location.server.send(&Call::Admin(call(location.name.clone())), deadline);
                let answer = reply.await.and_then(|reply| Ok(decode(reply)?));
                let answer = answer.inspect_err(|failure| table.reroute(&location, failure))?;
                Ok((answer, location.region.range.end.clone()))
            };
            match attempt.await {
                Ok((answer, end)) => {
                    answers.push(answer);
                    if end.is_empty() {
                        return Ok(answers);
                    }
                    (key, retry) = (end, self.retry(effect));
                }
                Err(failure) => match table.recover(failure, &mut retry).await {
                    Err(error) if effect != Effect::None && !answers.is_empty() => {
                        let cause = format!("only some regions were reached: {error}");
                        return Err(Error::OutcomeUnknown { cause });
                    }
                    recovered => recovered?,
                },
            }
        }
    }

    /// The cluster's servers, and the regions that each leads, with their figures.
    pub async fn cluster_status(&self) -> Result<ClusterStatus> {
        let call = MasterCall::ClusterStatus { wants_loads: true };
        let mut status = self.look_up(call, Payload::into_cluster_status).await?;
        if !self.client.is_basalt() {
            // HBase reports regions by name, which lacks the end key.
            let known = self.read_meta(None).await?.into_iter().map(|entry| entry.region);
            let known: BTreeMap<_, _> = known.map(|region| (region.name(), region)).collect();
            for RegionStatus { region, .. } in
                status.live_servers.iter_mut().flat_map(|server| &mut server.regions)
            {
                if let Some(known) = known.get(&region.name()) {
                    region.clone_from(known);
                }
            }
        }
        Ok(status)
    }

    async fn read_meta(&self, table: Option<&TableName>) -> Result<Vec<meta::RegionEntry>> {
        let rows =
            self.client.table(meta::table()).scan(meta::regions_scan(table)).collect().await?;
        let entries = rows.iter().filter_map(|row| meta::parse_region_row(row).transpose());
        entries.collect::<Result<_, _>>().map_err(unreadable)
    }
}
