//! Linked lists in which a single lost row shows.
//!
//! Each row points at an earlier one that was acknowledged, and is never written again. Keys are
//! scattered, so a list crosses regions at every step. A row's key and value follow from its serial
//! number and its predecessor's, so the ledger stays small however long the lists grow.

use std::time::Duration;

use basaltdb_model::Printable;
use bytes::Bytes;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::{Exhibit, Property, Violation};

const PADDING_WORDS_MAX: u64 = 24;

/// What a read of a row may find.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Presence {
    /// It was acknowledged, or has been seen.
    Certain,
    /// Its write may take effect at any time, or never.
    Possible,
    /// Its write was reported as not applied.
    Impossible,
}

pub(crate) struct Link {
    pub previous: Option<u32>,
    pub presence: Presence,
    /// Who wrote it, and when.
    pub client: usize,
    pub invoked: Duration,
    pub returned: Option<Duration>,
}

/// Every row that was ever sent, by serial number.
#[derive(Default)]
pub(crate) struct Chain {
    pub links: Vec<Link>,
}

pub(crate) fn link_key(serial: u32) -> Bytes {
    let scatter = xxh3_64_with_seed(&serial.to_be_bytes(), 0) << 32;
    (scatter | u64::from(serial)).to_be_bytes().to_vec().into()
}

impl Chain {
    /// Incompressible padding that is the row's own, and then the key that it points at.
    pub fn value(&self, serial: u32) -> Bytes {
        let noise = |index| xxh3_64_with_seed(&serial.to_be_bytes(), index);
        let padding = (0..=noise(1) % PADDING_WORDS_MAX).flat_map(|it| noise(2 + it).to_be_bytes());
        padding.chain(self.links[serial as usize].previous.into_iter().flat_map(link_key)).collect()
    }

    /// Judges what a read of one row found. Returns the row that it points at.
    pub fn observe(&mut self, serial: u32, found: Option<&[u8]>) -> Result<Option<u32>, Violation> {
        match (found, self.links[serial as usize].presence) {
            (None, Presence::Certain) => Err(self.violation(Property::LostRow, serial, "is lost")),
            (None, _) => Ok(None),
            (Some(_), Presence::Impossible) => {
                let problem = "was reported as not applied, and was seen";
                Err(self.violation(Property::NotApplied, serial, problem))
            }
            (Some(value), _) if value != self.value(serial) => {
                let problem = format!("holds {:?}, which was not written there", Printable(value));
                Err(self.violation(Property::Integrity, serial, &problem))
            }
            (Some(_), _) => {
                let link = &mut self.links[serial as usize];
                link.presence = Presence::Certain;
                Ok(link.previous)
            }
        }
    }

    /// Begins to judge a scan of the whole table, during which no row is added.
    pub fn audit(&self) -> Audit {
        Audit { was_found: vec![false; self.links.len()], last_key: Bytes::new() }
    }

    /// Shows the row's write, and those of the rows that point at it.
    fn violation(&self, property: Property, serial: u32, problem: &str) -> Violation {
        let name = |serial| format!("link {serial} at {:?}", Printable(&link_key(serial)));
        let exhibit = |(number, link): (u32, &Link)| {
            let &Link { previous, presence, client, invoked, returned } = link;
            let target = previous.map_or("nothing".into(), |it| format!("link {it}"));
            let text = format!("put {}, pointing at {target} -> {presence:?}", name(number));
            Exhibit { client, invoked, returned, text, is_culprit: false }
        };
        let is_related = |&(it, link): &(u32, &Link)| it == serial || link.previous == Some(serial);
        let calls: Vec<_> = (0..).zip(&self.links).filter(is_related).map(exhibit).collect();
        let line = |call: &Exhibit| format!("{:.3?} {}", call.invoked, call.text);
        Violation::new(property, format!("{} of the chain {problem}", name(serial)))
            .showing(calls.iter().map(line))
            .exhibiting(calls)
    }
}

pub(crate) struct Audit {
    was_found: Vec<bool>,
    last_key: Bytes,
}

impl Audit {
    pub fn add(&mut self, chain: &mut Chain, key: &[u8], value: &[u8]) -> Result<(), Violation> {
        let fail = |property, problem| {
            let summary = format!("a scan of the chain gave {:?}, {problem}", Printable(key));
            Err(Violation::new(property, summary))
        };
        let serial = key.last_chunk().copied().map(u32::from_be_bytes);
        let was_sent = |&it: &u32| (it as usize) < self.was_found.len() && link_key(it) == key;
        let Some(serial) = serial.filter(was_sent) else {
            return fail(Property::Integrity, "which nobody wrote");
        };
        if key <= self.last_key {
            return fail(Property::ScanOrder, "repeated or out of order");
        }
        (self.was_found[serial as usize], self.last_key) = (true, link_key(serial));
        chain.observe(serial, Some(value)).map(drop)
    }

    /// Only acknowledged rows are pointed at, so this also finds every pointer that leads nowhere.
    pub fn finish(self, chain: &mut Chain) -> Result<(), Violation> {
        let mut missing = (0..).zip(self.was_found).filter(|(_, was_found)| !was_found);
        missing.try_for_each(|(serial, _)| chain.observe(serial, None).map(drop))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    const LENGTH: u32 = 200;
    const IN_DOUBT: u32 = LENGTH;
    const REFUSED: u32 = LENGTH + 1;

    /// One acknowledged list, and two more rows that point at its head.
    fn chain() -> Chain {
        let link = |serial: u32| Link {
            previous: serial.min(LENGTH).checked_sub(1),
            presence: match serial {
                IN_DOUBT => Presence::Possible,
                REFUSED => Presence::Impossible,
                _ => Presence::Certain,
            },
            client: 0,
            invoked: Duration::ZERO,
            returned: None,
        };
        Chain { links: (0..=REFUSED).map(link).collect() }
    }

    fn table(serials: impl IntoIterator<Item = u32>) -> Vec<(Bytes, Bytes)> {
        let chain = chain();
        let rows = serials.into_iter().map(|serial| (link_key(serial), chain.value(serial)));
        rows.collect::<BTreeMap<_, _>>().into_iter().collect()
    }

    fn scan(chain: &mut Chain, rows: &[(Bytes, Bytes)]) -> Result<(), Violation> {
        let mut audit = chain.audit();
        rows.iter().try_for_each(|(key, value)| audit.add(chain, key, value))?;
        audit.finish(chain)
    }

    fn broken(rows: &[(Bytes, Bytes)]) -> Option<Property> {
        scan(&mut chain(), rows).err().map(|violation| violation.property)
    }

    #[test]
    fn any_one_lost_row_is_caught_and_named() {
        assert_eq!(broken(&table(0..LENGTH)), None);
        for lost in 0..LENGTH {
            let rows = table((0..LENGTH).filter(|&serial| serial != lost));
            let violation = scan(&mut chain(), &rows).unwrap_err();
            assert_eq!(violation.property, Property::LostRow);
            assert!(violation.summary.starts_with(&format!("link {lost} ")), "{violation}");
            assert!(violation.calls[1].text.contains(&format!("pointing at link {lost} ")));
        }
    }

    #[test]
    fn a_walk_follows_pointers_and_fails_at_a_gap() {
        let mut chain = chain();
        let [first, eighth] = [0, 7].map(|serial| chain.value(serial));
        assert_eq!(chain.observe(7, Some(&eighth)), Ok(Some(6)));
        assert_eq!(chain.observe(0, Some(&first)), Ok(None));
        assert_eq!(chain.observe(6, None).unwrap_err().property, Property::LostRow);
    }

    #[test]
    fn a_row_in_doubt_may_come_but_not_go() {
        let mut chain = chain();
        assert_eq!(scan(&mut chain, &table(0..LENGTH)), Ok(()));
        assert_eq!(scan(&mut chain, &table(0..=IN_DOUBT)), Ok(()));
        assert_eq!(scan(&mut chain, &table(0..LENGTH)).unwrap_err().property, Property::LostRow);
    }

    #[test]
    fn rows_that_nobody_wrote_are_caught() {
        assert_eq!(broken(&table(0..=REFUSED)), Some(Property::NotApplied));
        let edited = |edit: fn(&mut Vec<(Bytes, Bytes)>)| {
            let mut rows = table(0..LENGTH);
            edit(&mut rows);
            broken(&rows)
        };
        assert_eq!(edited(|rows| rows[3].1 = rows[4].1.clone()), Some(Property::Integrity));
        assert_eq!(edited(|rows| rows[3].0 = link_key(REFUSED + 1)), Some(Property::Integrity));
        assert_eq!(edited(|rows| rows.insert(3, rows[3].clone())), Some(Property::ScanOrder));
    }
}
