//! The benchmark's table. An attribute marks it as ours, and records the shape of its rows.

use anyhow::{Context, Result, bail, ensure};
use basaltdb_client::{Admin, Error, FamilySchema, Refusal, TableName, TableSchema, TableState};

use super::Options;
use super::dataset::{FAMILY, Shape, split_keys};

const MARK: &str = "basalt.bench";
const USUAL_SHAPE: Shape = Shape { rows: 300_000, fields: 10, field_bytes: 100 };
/// A row is loaded by one request.
const ROW_BYTES_MAX: u64 = 128 << 20;

/// Makes the table, after dropping the one from an earlier load.
pub async fn create(admin: &Admin, options: &Options) -> Result<Shape> {
    let (name, shape) = (&options.table, requested(options, USUAL_SHAPE));
    ensure!(shape.row_bytes() <= ROW_BYTES_MAX, "a row can have at most {ROW_BYTES_MAX} bytes");
    if stored_shape(admin, name).await?.is_some() {
        if admin.table_state(name).await? != TableState::Disabled {
            admin.disable_table(name).await?;
        }
        admin.drop_table(name).await?;
    }
    let mut schema = TableSchema::new(name.clone(), [FamilySchema::new(FAMILY)]);
    schema.attributes.set(MARK, shape);
    admin.create_split_table(schema, split_keys(options.regions)).await?;
    Ok(shape)
}

/// The shape of the table that an earlier load made.
pub async fn open(admin: &Admin, options: &Options) -> Result<Shape> {
    let name = &options.table;
    let Some(stored) = stored_shape(admin, name).await? else {
        bail!("table {name} does not exist; make it with --jobs load");
    };
    let shape = requested(options, stored);
    ensure!(
        shape == stored,
        "table {name} has {stored}, not {shape}; load it again to change that"
    );
    Ok(shape)
}

fn requested(options: &Options, otherwise: Shape) -> Shape {
    Shape {
        rows: options.rows.unwrap_or(otherwise.rows),
        fields: options.fields.unwrap_or(otherwise.fields),
        field_bytes: options.field_bytes.unwrap_or(otherwise.field_bytes),
    }
}

/// `None` if there is no such table, and an error if there is one that is not ours.
async fn stored_shape(admin: &Admin, name: &TableName) -> Result<Option<Shape>> {
    let schema = match admin.describe_table(name).await {
        Err(Error::Refused(Refusal::TableNotFound(_))) => return Ok(None),
        schema => schema?,
    };
    let shape = Shape::parse(&schema.attributes.get(MARK, String::new())?);
    shape.map(Some).with_context(|| {
        format!("the benchmark did not create table {name}, and leaves it alone; name another with --table")
    })
}
