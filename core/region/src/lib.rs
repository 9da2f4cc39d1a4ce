//! Basalt's region server: row operations, scanners and splits.
