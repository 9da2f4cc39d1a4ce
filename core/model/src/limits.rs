//! The largest input that Basalt accepts. Where HBase has a limit, it is the same.

pub const ROW_KEY_BYTES_MAX: usize = 32_767;
pub const FAMILY_NAME_BYTES_MAX: usize = 127;
pub const TABLE_NAME_BYTES_MAX: usize = 255;
/// One cell, with its row, family and qualifier.
pub const CELL_BYTES_MAX: usize = 10 << 20;
/// The cells that the increments and appends of one atomic write come to.
pub const COMPUTED_BYTES_MAX: usize = 32 << 20;
/// One RPC request.
pub const REQUEST_BYTES_MAX: usize = 256 << 20;
/// A row that is read whole.
pub const ROW_BYTES_MAX: usize = 1 << 30;
/// A table's families and attributes together.
pub const SCHEMA_BYTES_MAX: usize = 1 << 20;
/// A namespace's settings.
pub const NAMESPACE_BYTES_MAX: usize = 16 << 10;
/// The regions that a table may be created with.
pub const INITIAL_REGIONS_MAX: usize = 10_000;
/// A filter with all that it holds. Each member counts for about 200 bytes besides its operands.
pub const FILTER_BYTES_MAX: usize = 16 << 20;
/// Filters inside one another.
pub const FILTER_DEPTH_MAX: usize = 100;
/// The regular expressions in one filter.
pub const FILTER_REGEXES_MAX: usize = 1000;
/// The pattern of one regular expression.
pub const REGEX_BYTES_MAX: usize = 64 << 10;
/// A decimal that is compared as a number.
pub const DECIMAL_BYTES_MAX: usize = 1024;
