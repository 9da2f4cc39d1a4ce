//! The coordination group's state machine.

use std::sync::Arc;

use basaltdb_model::codec;
use basaltdb_replication::{Effect, Fault, GroupId, Leadership, Machine};
use basaltdb_store::Image;
use futures::future::BoxFuture;

use crate::{Catalog, Coordinator};

pub fn image_of(catalog: &Catalog) -> Image {
    Image { manifest: codec::encode(catalog).into(), files: Vec::new() }
}

pub struct CatalogMachine {
    coordinator: Coordinator,
    /// The catalog that it was opened with, until it is activated.
    opened: Option<Catalog>,
    flushed: Image,
    unflushed_bytes: usize,
}

impl CatalogMachine {
    pub fn open(coordinator: Coordinator, image: Image) -> Result<Self, Fault> {
        let catalog = codec::decode(&image.manifest)
            .map_err(|error| Fault::unreadable(GroupId::COORDINATION, error))?;
        Ok(Self { coordinator, opened: Some(catalog), flushed: image, unflushed_bytes: 0 })
    }
}

impl Machine for CatalogMachine {
    fn activate(&mut self) {
        let catalog = self.opened.take().expect("a machine is activated once");
        self.coordinator.catalog.send_replace(Arc::new(catalog));
    }

    fn apply(&mut self, command: &[u8]) -> Result<Effect, Fault> {
        self.unflushed_bytes += command.len();
        let command = codec::decode(command)
            .map_err(|error| Fault::unreadable(GroupId::COORDINATION, error))?;
        self.coordinator.catalog.send_modify(|catalog| Arc::make_mut(catalog).apply(command));
        Ok(Effect::None)
    }

    fn set_leadership(&mut self, leadership: Leadership) {
        self.coordinator.leadership.send_replace(leadership);
    }

    fn flush(&mut self) -> BoxFuture<'static, Result<Image, Fault>> {
        (self.flushed, self.unflushed_bytes) = (image_of(&self.coordinator.catalog()), 0);
        Box::pin(std::future::ready(Ok(self.image())))
    }

    fn image(&self) -> Image {
        self.flushed.clone()
    }

    fn unflushed_bytes(&self) -> usize {
        self.unflushed_bytes
    }

    fn is_backlogged(&self) -> bool {
        false
    }
}
