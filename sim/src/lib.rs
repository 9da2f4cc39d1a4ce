//! Basalt's seeded cluster simulator.
