//! Showing and altering a table's schema.

use basaltdb_client::{Admin, Attributes, FamilySchema, Printable, TableName, TableSchema};
use bytes::Bytes;

use crate::shell::console::Console;
use crate::shell::failure::{Failure, Result};
use crate::shell::request::Alteration;

pub const NO_QUOTAS: &str = "Quota is disabled";

/// The settings that are shown for every family, in HBase's order, with their defaults.
const FAMILY_DEFAULTS: [(&str, &str); 12] = [
    ("INDEX_BLOCK_ENCODING", "NONE"),
    ("VERSIONS", "1"),
    ("KEEP_DELETED_CELLS", "FALSE"),
    ("DATA_BLOCK_ENCODING", "NONE"),
    ("TTL", "2147483647"),
    ("MIN_VERSIONS", "0"),
    ("REPLICATION_SCOPE", "0"),
    ("BLOOMFILTER", "ROW"),
    ("IN_MEMORY", "false"),
    ("COMPRESSION", "NONE"),
    ("BLOCKCACHE", "true"),
    ("BLOCKSIZE", "65536"),
];
/// A table's settings that are shown outside `METADATA`.
const TABLE_KEYWORDS: [&str; 6] = [
    "DURABILITY",
    "MAX_FILESIZE",
    "MEMSTORE_FLUSHSIZE",
    "PRIORITY",
    "READONLY",
    "REGION_REPLICATION",
];

pub async fn describe(
    admin: &Admin,
    name: &TableName,
    is_enabled: bool,
    console: &mut Console<'_>,
) -> Result<()> {
    let TableSchema { families, mut attributes, .. } = admin.describe_table(name).await?;
    attributes.values.retain(|key, value| key != "IS_META" || value != "false");
    let settings = settings(attributes, TABLE_KEYWORDS.map(|key| (key, None))).join(", ");
    console.line(format_args!(
        "Table {name} is {}",
        if is_enabled { "ENABLED" } else { "DISABLED" }
    ))?;
    match &settings[..] {
        "" => console.line(name)?,
        _ => console.line(format_args!("{name}, {{TABLE_ATTRIBUTES => {{{settings}}}}}"))?,
    }
    console.line("COLUMN FAMILIES DESCRIPTION")?;
    for family in &families {
        console.line(format_args!("{}\n", describe_family(family)))?;
    }
    console.row_count(families.len())?;
    Ok(console.line(NO_QUOTAS)?)
}

fn describe_family(FamilySchema { name, attributes }: &FamilySchema) -> String {
    let keywords = FAMILY_DEFAULTS.map(|(key, default)| (key, Some(default)));
    format!(
        "{{NAME => '{}', {}}}",
        Printable(name),
        settings(attributes.clone(), keywords).join(", ")
    )
}

/// The keywords that have a value or a default, then all other settings in two hashes.
fn settings(
    Attributes { mut values, configuration }: Attributes,
    keywords: impl IntoIterator<Item = (&'static str, Option<&'static str>)>,
) -> Vec<String> {
    let keyword = |(key, default): (&str, Option<&'static str>)| {
        let value = values.remove(key.as_bytes()).or(default.map(Bytes::from))?;
        Some(format!("{key} => '{}'", with_units(key, Printable(&value).to_string())))
    };
    let mut shown: Vec<_> = keywords.into_iter().filter_map(keyword).collect();
    let metadata =
        values.iter().map(|(key, value)| format!("'{}' => '{}'", Printable(key), Printable(value)));
    let configuration = configuration.iter().map(|(key, value)| format!("'{key}' => '{value}'"));
    for (name, pairs) in
        [("METADATA", Vec::from_iter(metadata)), ("CONFIGURATION", Vec::from_iter(configuration))]
    {
        if !pairs.is_empty() {
            shown.push(format!("{name} => {{{}}}", pairs.join(", ")));
        }
    }
    shown
}

/// Such as `90 SECONDS (1 MINUTE 30 SECONDS)` and `65536 B (64KB)`.
fn with_units(key: &str, value: String) -> String {
    type Units<'a> = &'a [(u64, &'a str)];
    let (units, plural): (Units, _) = match key {
        "TTL" if value == i32::MAX.to_string() => return "FOREVER".into(),
        "TTL" => (&[(86_400, " DAY"), (3600, " HOUR"), (60, " MINUTE"), (1, " SECOND")], "S"),
        "BLOCKSIZE" | "MAX_FILESIZE" | "MEMSTORE_FLUSHSIZE" => {
            (&[(1 << 40, "TB"), (1 << 30, "GB"), (1 << 20, "MB"), (1 << 10, "KB"), (1, "B")], "")
        }
        _ => return value,
    };
    let (Ok(total), [.., (second_smallest, _), (_, smallest)]) = (value.parse::<u64>(), units)
    else {
        return value;
    };
    let amount =
        |count, unit: &str| format!("{count}{unit}{}", if count == 1 { "" } else { plural });
    let plain = amount(total, &format!(" {}", smallest.trim()));
    if total < *second_smallest {
        return plain;
    }
    let (mut rest, mut parts) = (total, Vec::new());
    for (size, unit) in units {
        parts.extend((rest >= *size).then(|| amount(rest / size, unit)));
        rest %= size;
    }
    format!("{plain} ({})", parts.join(" "))
}

pub async fn alter(
    admin: &Admin,
    name: &TableName,
    alterations: Vec<Alteration>,
    console: &mut Console<'_>,
) -> Result<()> {
    let mut schema = admin.describe_table(name).await?;
    alterations.into_iter().try_for_each(|alteration| apply(alteration, &mut schema))?;
    console.line("Updating all regions with the new schema...")?;
    console.flush()?;
    admin.modify_table(schema).await?;
    let count = admin.regions(name).await?.len();
    Ok(console.line(format_args!("{count}/{count} regions updated.\nDone."))?)
}

fn apply(alteration: Alteration, schema: &mut TableSchema) -> Result<()> {
    let merge = |old: &mut Attributes, new: Attributes| {
        old.values.extend(new.values);
        old.configuration.extend(new.configuration);
    };
    let lacks =
        |what: &str, key: &[u8]| Failure::new(format!("Could not find {what}: {}", Printable(key)));
    let TableSchema { families, attributes, .. } = schema;
    match alteration {
        Alteration::Family(family) => {
            match families.binary_search_by(|it| it.name.cmp(&family.name)) {
                Ok(index) => merge(&mut families[index].attributes, family.attributes),
                Err(index) => families.insert(index, family),
            }
        }
        Alteration::DeleteFamily(name) => {
            let index = families.iter().position(|family| family.name == name);
            families.remove(index.ok_or_else(|| lacks("family", &name))?);
        }
        Alteration::Table(settings) => merge(attributes, settings),
        Alteration::UnsetAttribute(key) => {
            attributes.values.remove(&key).ok_or_else(|| lacks("attribute", &key))?;
        }
        Alteration::UnsetConfiguration(key) => {
            let removed = attributes.configuration.remove(&key);
            removed.ok_or_else(|| lacks("configuration", key.as_bytes()))?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::with_units;

    #[test]
    fn times_and_sizes_are_spelt_out() {
        for (key, value, shown) in [
            ("TTL", "1", "1 SECOND"),
            ("TTL", "59", "59 SECONDS"),
            ("TTL", "90061", "90061 SECONDS (1 DAY 1 HOUR 1 MINUTE 1 SECOND)"),
            ("TTL", "7200", "7200 SECONDS (2 HOURS)"),
            ("TTL", "-1", "-1"),
            ("BLOCKSIZE", "1023", "1023 B"),
            ("MAX_FILESIZE", "1073742849", "1073742849 B (1GB 1KB 1B)"),
        ] {
            assert_eq!(with_units(key, value.into()), shown);
        }
    }
}
