//! What tables are undergoing, in words for an operator.

use super::{Catalog, Phase, Table};

impl Catalog {
    /// The table's procedures that have yet to end, if it has any.
    pub fn activity_of(&self, table: &Table) -> Option<String> {
        let verb = match table.phase {
            Phase::Creating(_) => "created",
            Phase::Disabling(_) => "disabled",
            Phase::Enabling(_) => "enabled",
            Phase::Altering { .. } => "altered",
            Phase::Flushing(_) => "flushed",
            Phase::Enabled | Phase::Disabled if table.split_requests.is_empty() => return None,
            Phase::Enabled | Phase::Disabled => "split",
        };
        let (changing, total) = (table.region_counts().changing, table.regions.len());
        let mut text = format!("table {} is being {verb}", table.schema.name);
        if changing > 0 {
            text += &format!(": {changing} of its {total} regions have yet to follow");
        }
        if let count @ 1.. = self.waiting_for(&table.schema.name).count() {
            text += &format!("; more changes wait their turn: {count}");
        }
        Some(text)
    }
}
