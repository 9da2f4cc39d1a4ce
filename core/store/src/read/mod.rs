//! The read path: a view of the layers, merged, and passed through a selector.

mod scanner;
mod selector;
mod view;

pub use scanner::{ScanLimits, Scanner};
pub use view::{Latest, View};
