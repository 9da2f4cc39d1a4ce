//! One Basalt node, put together from the core crates.
