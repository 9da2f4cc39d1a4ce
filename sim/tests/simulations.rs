//! Runs the simulator, which is another build of the same source, so that `cargo test` covers it.

#![cfg(not(madsim))]
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

use std::collections::BTreeSet;
use std::process::Command;

/// Runs `cargo sim`, which must pass, and returns its line for each seed.
fn simulate(arguments: &[&str]) -> BTreeSet<String> {
    let mut command = Command::new(env!("CARGO"));
    command.arg("sim").args(arguments).current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."));
    // Either would silently replace the flags that make the build a simulator.
    let output =
        command.env_remove("RUSTFLAGS").env_remove("CARGO_ENCODED_RUSTFLAGS").output().unwrap();
    let stdout = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{stdout}\n{}", String::from_utf8_lossy(&output.stderr));
    stdout.lines().filter(|line| line.starts_with("seed ")).map(str::to_owned).collect()
}

#[test]
fn seeds_pass_with_the_same_digest_alone_and_in_any_sweep() {
    let sweep = simulate(&["--seeds", "0..40"]);
    assert_eq!(sweep.len(), 40);
    for arguments in [
        &["--seeds", "30..38", "--jobs", "1"][..],
        &["--seed", "7"],
        &["--seed", "39", "--log", "debug"],
    ] {
        let again = simulate(arguments);
        assert!(!again.is_empty() && again.is_subset(&sweep), "{again:?} are not all in {sweep:?}");
    }
}

#[test]
fn no_past_bug_has_returned() {
    let corpus = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../chaos/regressions"));
    let scenarios: Vec<_> = corpus.unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!scenarios.is_empty());
    for path in scenarios {
        assert_eq!(simulate(&["--seeds", "0..6", "--scenario", path.to_str().unwrap()]).len(), 6);
    }
}
