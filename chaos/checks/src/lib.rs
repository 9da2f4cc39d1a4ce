//! Workloads, fault plans and checkers for simulated and real Basalt clusters.
