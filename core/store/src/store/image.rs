//! A store's flushed state, in a form that the caller can log or send to another node.

use std::sync::Arc;

use basaltdb_model::{KeyRange, Printable, TableSchema, codec};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{State, Store};
use crate::families::Families;
use crate::layers::{Layers, Progress, Reference};
use crate::rules::Era;
use crate::{Engine, Result, SortedFile, StoreError};

const SUBJECT: &str = "a region's manifest";

/// The manifest names files by their position in `files`, so it holds on any node that has copies
/// of them in that order. It has no checksum of its own.
#[derive(Debug, Clone)]
pub struct Image {
    pub manifest: Bytes,
    pub files: Vec<Arc<SortedFile>>,
}

/// A later layout is a further variant.
#[derive(Serialize, Deserialize)]
enum Manifest {
    First {
        range: KeyRange,
        schema: Arc<TableSchema>,
        progress: Progress,
        /// Each family that has files: its name, its eras and its files, both oldest first.
        families: Vec<(Bytes, Vec<Era>, Vec<Reference<usize>>)>,
    },
}

impl State {
    pub(super) fn image(&self) -> Image {
        let Layers { families, range, files: references, .. } = &*self.layers;
        let mut files = Vec::new();
        let mut number = |reference: &Reference| {
            files.push(reference.file.clone());
            reference.with_file(files.len() - 1)
        };
        let manifest = Manifest::First {
            range: range.clone(),
            schema: families.schema.clone(),
            progress: self.flushed,
            families: (families.list.iter().zip(references))
                .filter(|(_, references)| !references.is_empty())
                .map(|(family, references)| {
                    let references = references.iter().map(&mut number).collect();
                    (family.name.clone(), family.eras.clone(), references)
                })
                .collect(),
        };
        Image { manifest: codec::encode(&manifest).into(), files }
    }
}

impl Store {
    /// The image of a store that has had no writes.
    pub fn empty_image(range: KeyRange, schema: &TableSchema) -> Image {
        let (schema, progress) = (Arc::new(schema.clone()), Progress::default());
        let manifest = Manifest::First { range, schema, progress, families: Vec::new() };
        Image { manifest: codec::encode(&manifest).into(), files: Vec::new() }
    }

    /// The state as of the last completed flush, in the files that now hold it.
    pub fn image(&self) -> Image {
        self.0.state.lock().image()
    }

    /// It does no I/O.
    pub fn open(engine: &Engine, image: Image) -> Result<Self> {
        let manifest = codec::decode(&image.manifest);
        let Manifest::First { range, schema, progress, families: listed } =
            manifest.map_err(|error| StoreError::undecodable(SUBJECT, error))?;
        let mut families =
            Families::parse(schema).map_err(|error| StoreError::corrupt(SUBJECT, error))?;
        let mut files = vec![Vec::new(); families.list.len()];
        for (name, eras, references) in listed {
            let family =
                families.index_of(&name).map_err(|error| StoreError::corrupt(SUBJECT, error))?;
            families.list[family].eras = eras;
            for reference in references {
                let file = image.files.get(reference.file).ok_or_else(|| {
                    StoreError::corrupt(
                        SUBJECT,
                        format!("a file of family {:?} is missing", Printable(&name)),
                    )
                })?;
                files[family].push(reference.with_file(file.clone()));
            }
        }
        let layers = Layers { families: Arc::new(families), range, files, memstores: Vec::new() };
        Ok(Self::with_state(engine, State::new(engine, layers, Vec::new(), progress)))
    }
}
