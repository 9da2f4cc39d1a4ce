//! Basalt's coordination and master: membership, the catalog and procedures.
