//! Draws the next call.

use std::ops::Bound;

use super::keys::{HotRow, Keys, key_near, random_key};
use super::shape::WriteKind;
use crate::dice::Dice;
use crate::history::ScanRequest;
use crate::history::row::{
    ABSENT, COLUMNS, Change, ColumnSet, FAMILIES, Guard, LANE_COUNT, REGISTER_COUNT,
};

/// With more rows than this every scan has a limit, so that a long run's history grows linearly.
const UNLIMITED_SCAN_ROWS_MAX: usize = 500;

/// One family or one column.
pub(super) fn part_of_row(dice: &mut Dice) -> ColumnSet {
    if dice.chance(0.5) { family(dice) } else { column(dice) }
}

fn family(dice: &mut Dice) -> ColumnSet {
    ColumnSet::family(dice.below(FAMILIES.len()))
}

fn column(dice: &mut Dice) -> ColumnSet {
    ColumnSet::of(dice.below(COLUMNS.len()))
}

/// At least one register, and none of `excluded`.
fn registers(excluded: ColumnSet, dice: &mut Dice) -> ColumnSet {
    let mut registers: Vec<_> = (0..REGISTER_COUNT).filter(|&r| !excluded.contains(r)).collect();
    dice.shuffle(&mut registers);
    registers.truncate(dice.within(1..=registers.len()));
    registers.into_iter().collect()
}

pub(super) fn change(kind: WriteKind, row: &HotRow, dice: &mut Dice) -> Change {
    let delete = |delete| Change::Mutate { guard: None, set: ColumnSet::NONE, delete };
    match kind {
        WriteKind::Put => Change::put(registers(ColumnSet::NONE, dice)),
        WriteKind::DeleteRow => delete(ColumnSet::ALL),
        WriteKind::DeleteFamily => delete(family(dice)),
        WriteKind::DeleteColumn => delete(column(dice)),
        WriteKind::Increment => Change::Increment { lane: dice.below(LANE_COUNT) },
        WriteKind::Append => Change::Append,
        WriteKind::MutateRow => {
            let delete = part_of_row(dice);
            Change::Mutate { guard: None, set: registers(delete, dice), delete }
        }
        WriteKind::CheckAndMutate => {
            let register = dice.below(REGISTER_COUNT);
            let guard = Some(match dice.chance(0.7) {
                true => Guard { register, equal: true, value: row.recent[register] },
                false => Guard { register, equal: dice.chance(0.5), value: ABSENT },
            });
            let delete = if dice.chance(0.25) { part_of_row(dice) } else { ColumnSet::NONE };
            let is_pure_delete = delete != ColumnSet::NONE && dice.chance(0.5);
            let set = if is_pure_delete { ColumnSet::NONE } else { registers(delete, dice) };
            Change::Mutate { guard, set, delete }
        }
    }
}

/// A scan, and how many rows to fetch at a time. Its bounds lie on and beside rows, as splits do.
pub(super) fn scan(reversed: bool, keys: &mut Keys, dice: &mut Dice) -> (ScanRequest, u32) {
    let row = keys.any(dice);
    let other =
        if dice.chance(0.5) { key_near(&keys.any(dice).key, dice) } else { random_key(dice) };
    let mut ends = [key_near(&row.key, dice), other];
    ends.sort();
    if reversed {
        ends.reverse();
    }
    let [start, stop] = ends.map(|key| match dice.below(5) {
        0 => Bound::Unbounded,
        1 | 2 => Bound::Included(key),
        _ => Bound::Excluded(key),
    });
    let is_limited = keys.all().len() > UNLIMITED_SCAN_ROWS_MAX || dice.chance(0.7);
    let limit = is_limited.then(|| dice.magnitude(1..=31) as u32);
    let fetch_rows = dice.magnitude(if is_limited { 1..=15 } else { 4..=127 }) as u32;
    (ScanRequest { table: row.table, start, stop, reversed, limit }, fetch_rows)
}
