//! Runs the simulator, which is another build of the same source, so that `cargo test` covers it.

#![cfg(not(madsim))]
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

use std::collections::BTreeSet;
use std::fs;
use std::process::{Command, Output};

use tempfile::TempDir;

fn cargo_sim(arguments: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO"));
    command.arg("sim").args(arguments).current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."));
    // Either would silently replace the flags that make the build a simulator.
    command.env_remove("RUSTFLAGS").env_remove("CARGO_ENCODED_RUSTFLAGS").output().unwrap()
}

/// Returns all that it printed.
fn run(arguments: &[&str], must_pass: bool) -> String {
    let Output { status, stdout, stderr } = cargo_sim(arguments);
    let printed = String::from_utf8([stdout, stderr].concat()).unwrap();
    assert_eq!(status.success(), must_pass, "{printed}");
    printed
}

fn verdicts(printed: &str) -> BTreeSet<String> {
    printed.lines().filter(|line| line.starts_with("seed ")).map(str::to_owned).collect()
}

/// The run must pass. Returns its line for each seed.
fn simulate(arguments: &[&str]) -> BTreeSet<String> {
    verdicts(&run(arguments, true))
}

fn file_in(folder: &TempDir, name: &str) -> String {
    folder.path().join(name).to_str().unwrap().to_owned()
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in:\n{text}"));
}

#[test]
fn seeds_pass_with_the_same_digest_alone_and_in_any_sweep() {
    let sweep = simulate(&["--seeds", "0..20"]);
    assert_eq!(sweep.len(), 20);
    let folder = TempDir::new().unwrap();
    let timeline = file_in(&folder, "timeline.html");
    for arguments in [
        &["--seeds", "10..13", "--jobs", "1", "--recheck", "100"][..],
        &["--seed", "7"],
        &["--seed", "19", "--log", "debug"],
        &["--seed", "3", "--timeline", &timeline],
    ] {
        let again = simulate(arguments);
        assert!(!again.is_empty() && again.is_subset(&sweep), "{again:?} are not all in {sweep:?}");
    }
}

#[test]
fn no_past_bug_has_returned() {
    let corpus = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../chaos/regressions"));
    let scenarios: Vec<_> = corpus.unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!scenarios.is_empty());
    for path in scenarios {
        assert_eq!(simulate(&["--seeds", "0..6", "--scenario", path.to_str().unwrap()]).len(), 6);
    }
}

/// The lines of a sweep's summary that depend only on which seeds it covers.
fn totals(printed: &str) -> Vec<&str> {
    let summary = printed.lines().skip_while(|line| !line.ends_with("  probe"));
    summary.take_while(|line| !line.contains("seeds an hour")).collect()
}

#[test]
fn a_sweep_resumed_after_a_torn_line_and_a_rebuild_sums_up_the_whole_range() {
    let folder = TempDir::new().unwrap();
    let path = file_in(&folder, "progress");
    let sweep = ["--seeds", "0..4", "--jobs", "1", "--progress", &path];
    let whole = run(&sweep, true);
    assert!(totals(&whole).len() > 10, "{whole}");

    // Another build passed seeds 0 and 1, failed seed 2, and was killed as it saved seed 3.
    let saved = fs::read_to_string(&path).unwrap();
    let lines: Vec<_> = saved.lines().collect();
    let probes = lines[0].splitn(3, ' ').nth(2).unwrap();
    let (passed, torn) = (lines[1..3].join("\n"), &lines[4][..lines[4].len() - 1]);
    fs::write(&path, format!("build old {probes}\n{passed}\n2 9 FAILED a bug\n{torn}")).unwrap();

    let resumed = run(&sweep, true);
    assert_eq!(verdicts(&resumed), verdicts(&whole).into_iter().skip(2).collect());
    assert_eq!(totals(&resumed), totals(&whole));
    let builds = ["2 passed on the earlier build old, from seed 0 to 1", "2 passed on the present"];
    assert_has(&resumed, &builds);
    assert_has(&resumed, &["run again: seed 2, after a bug", "sweep ok: 4 of 4 seeds passed"]);
    let again = run(&sweep, true);
    assert!(verdicts(&again).is_empty());
    assert_eq!(totals(&again), totals(&whole));
}

#[test]
fn only_a_long_sweep_fails_for_a_probe_that_it_never_reached() {
    let folder = TempDir::new().unwrap();
    let path = file_in(&folder, "progress");
    let seeds: String = (0..2000).map(|seed| format!("{seed} 500 ok 0 3000 20000 2\n")).collect();
    fs::write(&path, format!("build old [\"region split\"]\n{seeds}")).unwrap();
    let short = run(&["--seeds", "1..2000", "--progress", &path], true);
    assert_has(&short, &["3998     1999  region split", "never reached: master elected"]);
    assert_has(&short, &["3000 a seed", "7200 seeds an hour and 40.0 simulated seconds"]);
    let long = run(&["--seeds", "0..2000", "--progress", &path], false);
    assert_has(&long, &["sweep FAILED: 2000 of 2000 seeds passed", "probes never reached"]);
}

#[test]
fn files_of_the_wrong_kind_are_refused_and_left_alone() {
    let folder = TempDir::new().unwrap();
    let path = file_in(&folder, "file");
    let astray = scenario(5, &[(1, r#"{"Pause":{"node":3}}"#)]);
    for (content, option, error) in [
        ("my notes", "--progress", "line 1 is not that of a progress file"),
        ("build old [\"a\"]\n0 1 ok 0 1 1 1,2\n", "--progress", "line 2 is not"),
        (&astray, "--scenario", "names a node beyond the 3"),
        (&scenario(1, &[(2, r#""Heal""#)]), "--scenario", "none after the duration"),
    ] {
        fs::write(&path, content).unwrap();
        assert_has(&run(&["--seeds", "0..1", option, &path], false), &[error]);
        assert_eq!(fs::read_to_string(&path).unwrap(), content);
    }
}

/// Three nodes, and faults at whole seconds.
fn scenario(seconds: u32, faults: &[(u32, &str)]) -> String {
    let time = |seconds| format!(r#"{{"secs":{seconds},"nanos":0}}"#);
    let step = |&(at, fault): &(u32, &str)| format!(r#"{{"at":{},"fault":{fault}}}"#, time(at));
    let (duration, steps) = (time(seconds), faults.iter().map(step).collect::<Vec<_>>().join(","));
    format!(r#"{{"bug":"","node_count":3,"plan":{{"duration":{duration},"steps":[{steps}]}}}}"#)
}

/// The timeline knows log events by their words, so this fails if one of those changes.
#[test]
fn a_timeline_shows_nodes_faults_leaders_and_splits_and_keeps_text_as_text() {
    let folder = TempDir::new().unwrap();
    let (path, timeline) = (file_in(&folder, "<img>.json"), file_in(&folder, "timeline.html"));
    let faults = [
        (1, r#"{"Pause":{"node":0}}"#),
        (2, r#"{"Resume":{"node":0}}"#),
        (3, r#"{"Cut":{"from":1,"to":2}}"#),
        (4, r#"{"Crash":{"node":2,"crash":{"power_loss":true,"silent":false}}}"#),
    ];
    fs::write(&path, scenario(10, &faults)).unwrap();
    let verdicts = simulate(&["--seed", "1", "--scenario", &path, "--timeline", &timeline]);
    let page = fs::read_to_string(&timeline).unwrap();
    let nodes = ["node0 is paused", "node1 is up", "node2 is down", "Cut to 2"];
    let groups = ["leads g0.0, term", "Leaders of table", "mark split"];
    let rest = [verdicts.first().unwrap(), "&lt;img&gt;.json"];
    for part in [&nodes[..], &groups, &rest].concat() {
        assert!(page.contains(part), "the page lacks {part:?}");
    }
    assert!(!page.contains("<img") && !page.contains("://"));
}

#[test]
fn a_failure_shrinks_to_a_short_plan_and_replays() {
    let folder = TempDir::new().unwrap();
    let (path, shrunk) = (file_in(&folder, "long.json"), file_in(&folder, "short.json"));
    // With its only node paused from the start, a run fails for doing too little work.
    let pause = r#"{"Pause":{"node":0}}"#;
    let faults =
        [(0, r#""Heal""#), (0, r#"{"HandOver":{"node":0}}"#), (0, pause), (1, r#""Heal""#)];
    fs::write(&path, scenario(4, &faults).replace("count\":3", "count\":1")).unwrap();
    let sweep = run(&["--seeds", "1..2", "--scenario", &path], false);
    assert_has(
        &sweep,
        &["seed 1 FAILED EnoughWork", &format!("--seed 1 --scenario {path} --shrink")],
    );

    let printed = run(&["--seed", "1", "--scenario", &path, "--shrink", &shrunk], false);
    assert_has(&printed, &["from 4 steps in 4.0 s", " in 0.5 s"]);
    assert!(!printed.contains("Heal") && !printed.contains("HandOver"), "{printed}");
    let replay = printed.lines().find_map(|line| line.strip_prefix("replay with: cargo sim "));
    let replay: Vec<_> = replay.unwrap().splitn(4, ' ').collect();
    assert_eq!(replay[3], shrunk);
    assert_has(&run(&replay, false), &["FAILED EnoughWork"]);
}
