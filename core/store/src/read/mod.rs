//! The read path: a view of the layers, merged, and passed through a selector.

mod raw;
mod scanner;
mod selector;
mod sink;
mod view;

pub use scanner::{Progress, ScanLimits, Scanner};
pub use view::{Allow, Latest, View};
