//! Random numbers: from the operating system in production, from the seed in simulation.

/// A uniformly random number.
pub fn u64() -> u64 {
    #[cfg(madsim)]
    return madsim::rand::random();
    #[cfg(not(madsim))]
    return rand::random();
}

/// A random identifier that is unique without coordination.
pub fn u128() -> u128 {
    u128::from(u64()) << 64 | u128::from(u64())
}

/// A random number in `0..bound`. `bound` must not be zero.
pub fn below(bound: u64) -> u64 {
    assert!(bound > 0);
    ((u128::from(u64()) * u128::from(bound)) >> 64) as u64
}
