//! Basalt's shell and benchmark.
