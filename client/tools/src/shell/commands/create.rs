//! The create command: families, settings and split points.

use basaltdb_model::limits::INITIAL_REGIONS_MAX;
use basaltdb_model::{Attributes, FamilySchema, TableSchema};
use bytes::Bytes;

use super::Command;
use crate::shell::arguments::{Argument, Arguments, Options};
use crate::shell::failure::Result;
use crate::shell::request::{Action, Request};

pub const CREATE: Command = Command {
    name: "create",
    summary: "Creates a table with one or more column families.",
    details: "\
create 't', 'f', 'g'
create 't', {NAME => 'f', VERSIONS => 3, TTL => 86_400}
create 't', 'f', SPLITS => ['g', 'n', '\\x80']
create 't', 'f', {NUMREGIONS => 16, SPLITALGO => 'HexStringSplit'}

A hash with NAME describes a family: VERSIONS, MIN_VERSIONS, TTL (seconds), KEEP_DELETED_CELLS,
NEW_VERSION_BEHAVIOR, COMPRESSION, BLOOMFILTER, BLOCKSIZE and more. Any other hash describes the
table: SPLITS, NUMREGIONS with SPLITALGO (HexStringSplit, DecimalStringSplit or UniformSplit),
MAX_FILESIZE, READONLY and more. Both take METADATA and CONFIGURATION.",
    plan: create,
};

/// What a setting's value may be. Servers store any text, and may fail on it only much later.
#[derive(Clone, Copy)]
pub enum Domain {
    Int,
    Long,
    /// A number of seconds, or `FOREVER`.
    Lifetime,
    Words(&'static [&'static str]),
}

const BOOLEAN: Domain = Domain::Words(&["true", "false"]);
const CODECS: Domain = Domain::Words(&["NONE", "GZ", "LZ4", "LZO", "SNAPPY", "ZSTD", "BZIP2"]);

pub const FAMILY_SETTINGS: &[(&str, Domain)] = &[
    ("VERSIONS", Domain::Int),
    ("MIN_VERSIONS", Domain::Int),
    ("TTL", Domain::Lifetime),
    ("KEEP_DELETED_CELLS", Domain::Words(&["TRUE", "FALSE", "TTL"])),
    ("NEW_VERSION_BEHAVIOR", BOOLEAN),
    ("COMPRESSION", CODECS),
    ("COMPRESSION_COMPACT", CODECS),
    ("BLOOMFILTER", Domain::Words(&["NONE", "ROW", "ROWCOL", "ROWPREFIX_FIXED_LENGTH"])),
    (
        "DATA_BLOCK_ENCODING",
        Domain::Words(&["NONE", "PREFIX", "DIFF", "FAST_DIFF", "ROW_INDEX_V1"]),
    ),
    ("INDEX_BLOCK_ENCODING", Domain::Words(&["NONE"])),
    ("BLOCKSIZE", Domain::Int),
    ("BLOCKCACHE", BOOLEAN),
    ("IN_MEMORY", BOOLEAN),
    ("CACHE_DATA_ON_WRITE", BOOLEAN),
    ("CACHE_INDEX_ON_WRITE", BOOLEAN),
    ("CACHE_BLOOMS_ON_WRITE", BOOLEAN),
    ("EVICT_BLOCKS_ON_CLOSE", BOOLEAN),
    ("PREFETCH_BLOCKS_ON_OPEN", BOOLEAN),
    ("REPLICATION_SCOPE", Domain::Int),
];

pub const TABLE_SETTINGS: &[(&str, Domain)] = &[
    ("MAX_FILESIZE", Domain::Long),
    ("MEMSTORE_FLUSHSIZE", Domain::Long),
    ("READONLY", BOOLEAN),
    ("COMPACTION_ENABLED", BOOLEAN),
    ("SPLIT_ENABLED", BOOLEAN),
    ("MERGE_ENABLED", BOOLEAN),
    ("NORMALIZATION_ENABLED", BOOLEAN),
    (
        "DURABILITY",
        Domain::Words(&["USE_DEFAULT", "SKIP_WAL", "ASYNC_WAL", "SYNC_WAL", "FSYNC_WAL"]),
    ),
];

/// How many keys there are, and how the key with a given number is spelt.
type KeySpace = (u128, fn(u128) -> Bytes);

const SPLIT_ALGORITHMS: [(&str, KeySpace); 3] = [
    ("HexStringSplit", (1 << 32, |key| format!("{key:08x}").into())),
    ("DecimalStringSplit", (100_000_000, |key| format!("{key:08}").into())),
    ("UniformSplit", (1 << 64, |key| (key as u64).to_be_bytes().to_vec().into())),
];

fn create(arguments: &mut Arguments) -> Result<Action> {
    let name = arguments.table()?;
    let (mut families, mut attributes, mut splits) = (Vec::new(), Attributes::default(), None);
    for argument in arguments.remaining() {
        if !argument.is_hash() {
            families.push(FamilySchema::new(argument.bytes()?));
            continue;
        }
        let mut options = argument.options()?;
        if let Some(name) = options.take("NAME") {
            let mut family = FamilySchema::new(name.bytes()?);
            take_settings(&mut options, FAMILY_SETTINGS, &mut family.attributes)?;
            options.finish("a family, which is what a hash with NAME describes")?;
            families.push(family);
            continue;
        }
        if let Some(keys) = split_keys(&mut options)?
            && splits.replace(keys).is_some()
        {
            return Err(argument.mistake("The split points are given twice."));
        }
        take_settings(&mut options, TABLE_SETTINGS, &mut attributes)?;
        options.finish("a table, which is what a hash without NAME describes")?;
    }
    let schema = TableSchema { attributes, ..TableSchema::new(name, families) };
    schema.validate()?;
    Ok(Request::Create(schema, splits.unwrap_or_default()).into())
}

pub fn take_settings(
    options: &mut Options,
    settings: &[(&'static str, Domain)],
    attributes: &mut Attributes,
) -> Result<()> {
    for &(name, domain) in settings {
        if let Some(value) = options.take(name) {
            attributes.set(name, domain.spell(&value)?);
        }
    }
    for (key, value) in options.take("METADATA").map_or(Ok(Vec::new()), |hash| hash.pairs())? {
        attributes.values.insert(key.bytes()?, value.bytes()?);
    }
    for (key, value) in options.take("CONFIGURATION").map_or(Ok(Vec::new()), |hash| hash.pairs())? {
        attributes.configuration.insert(key.string()?, value.string()?);
    }
    Ok(())
}

impl Domain {
    /// The value as servers expect it. Numbers may be quoted, as `describe` prints them.
    fn spell(self, value: &Argument) -> Result<String> {
        let text = value.string()?;
        let most = match self {
            Self::Words(words) => {
                let choices: Vec<_> = words.iter().map(|&word| (word, word)).collect();
                return value.choice(&choices).map(String::from);
            }
            Self::Lifetime if text.eq_ignore_ascii_case("FOREVER") => {
                return Ok(i32::MAX.to_string());
            }
            Self::Int | Self::Lifetime => i32::MAX.into(),
            Self::Long => i64::MAX,
        };
        match text.parse::<i64>() {
            Ok(number) if (0..=most).contains(&number) => Ok(number.to_string()),
            _ => Err(value.mistake(format!("Expected a whole number from 0 to {most}."))),
        }
    }
}

fn split_keys(options: &mut Options) -> Result<Option<Vec<Bytes>>> {
    match (options.take("SPLITS"), options.take("NUMREGIONS"), options.take("SPLITALGO")) {
        (None, None, None) => Ok(None),
        (Some(splits), None, None) => {
            let keys = splits.flatten().into_iter().map(|key| Ok(unescape(&key.bytes()?)));
            keys.collect::<Result<_>>().map(Some)
        }
        (None, Some(regions), Some(algorithm)) => {
            let ((size, spell), count) =
                (algorithm.choice(&SPLIT_ALGORITHMS)?, regions.integer(2)?);
            if count > INITIAL_REGIONS_MAX as u128 {
                return Err(regions.mistake(format!("This can be at most {INITIAL_REGIONS_MAX}.")));
            }
            Ok(Some((1..count).map(|index| spell(size / count * index)).collect()))
        }
        (_, Some(option), _) | (_, _, Some(option)) => {
            Err(option.mistake("Give either SPLITS, or NUMREGIONS together with SPLITALGO."))
        }
    }
}

/// Decodes `\xNN`, which split points may hold even in single quotes.
fn unescape(mut text: &[u8]) -> Bytes {
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let mut key = Vec::with_capacity(text.len());
    while let Some(&byte) = text.split_off_first() {
        if let (b'\\', [b'x', high, low, rest @ ..]) = (byte, text)
            && let Some((high, low)) = digit(*high).zip(digit(*low))
        {
            key.push((high * 16 + low) as u8);
            text = rest;
        } else {
            key.push(byte);
        }
    }
    key.into()
}
