//! The largest input that Basalt accepts. Where HBase has a limit, it is the same.

pub const ROW_KEY_BYTES_MAX: usize = 32_767;
pub const FAMILY_NAME_BYTES_MAX: usize = 127;
pub const TABLE_NAME_BYTES_MAX: usize = 255;
/// One cell, with its row, family and qualifier.
pub const CELL_BYTES_MAX: usize = 10 << 20;
/// One RPC request.
pub const REQUEST_BYTES_MAX: usize = 256 << 20;
/// A row that is read whole.
pub const ROW_BYTES_MAX: usize = 1 << 30;
/// A table's families and attributes together.
pub const SCHEMA_BYTES_MAX: usize = 1 << 20;
/// The regions that a table may be created with.
pub const INITIAL_REGIONS_MAX: usize = 10_000;
