//! Clusters of real Basalt processes, and their faults.
