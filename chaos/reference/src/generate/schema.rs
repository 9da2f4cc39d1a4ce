//! Families and their settings.

use basaltdb_model::{FamilySchema, TableName, TableSchema};

use crate::dice::Dice;

const FAMILY_NAMES: &[&str] = &["f", "f2", "g", "A"];
/// Against the clock, a day keeps only what the server stamps. Fifty years lose only 1970.
const TTL_SECONDS: &[u32] = &[86_400, 1_576_800_000, 1_576_800_000];

pub fn table(dice: &mut Dice, name: TableName) -> TableSchema {
    let mut names = FAMILY_NAMES.to_vec();
    dice.shuffle(&mut names);
    names.truncate(*dice.pick(&[1, 1, 2, 2, 3]));
    TableSchema::new(name, names.into_iter().map(|name| family(dice, name)))
}

/// Adds, removes or changes a family.
pub fn alter(dice: &mut Dice, schema: &mut TableSchema) {
    let name = *dice.pick(FAMILY_NAMES);
    let families = &mut schema.families;
    match families.iter().position(|family| family.name == name) {
        None if dice.chance(0.3) => families.push(family(dice, name)),
        Some(index) if families.len() > 1 && dice.chance(0.4) => drop(families.remove(index)),
        _ => {
            let index = dice.below(families.len());
            families[index] = family(dice, &families[index].name);
        }
    }
    families.sort_by(|a, b| a.name.cmp(&b.name));
}

fn family(dice: &mut Dice, name: impl AsRef<[u8]>) -> FamilySchema {
    let versions = *dice.pick(&[1, 1, 2, 3, 5, 1000]);
    let mut family = FamilySchema::new(name).with("VERSIONS", versions);
    if dice.chance(0.3) {
        family = family.with("TTL", dice.pick(TTL_SECONDS));
        if dice.chance(0.4) {
            family = family.with("MIN_VERSIONS", dice.within(1..=versions.min(2)));
        }
    }
    let settings: [(f64, &str, &[&str]); 5] = [
        (0.2, "KEEP_DELETED_CELLS", &["TRUE", "TTL"]),
        (0.1, "NEW_VERSION_BEHAVIOR", &["true"]),
        (0.3, "BLOOMFILTER", &["NONE", "ROWCOL"]),
        (0.3, "BLOCKSIZE", &["1024"]),
        (0.1, "COMPRESSION", &["GZ"]),
    ];
    for (chance, key, values) in settings {
        if dice.chance(chance) {
            family = family.with(key, dice.pick(values));
        }
    }
    family
}
