"""Runs the integration tests of gohbase, the Go client, straight from Go's module cache."""

import re
from dataclasses import dataclass
from pathlib import Path

from harness import Cluster, Outcome, execute, tail
from servers import run

MODULE = "github.com/tsuna/gohbase"
VERSION = "v0.0.0-20201125011725-348991136365"
TEST_FILES = ("integration_test.go", "table_test.go")
TEST_COUNT = 41
# It wants one row from a scan that matches two.
WRONG = {"TestMaxResultsPerColumnFamilyScan"}
FAIL_ON_BASALT = {"TestSnapshot", "TestRestoreSnapshot"}
# HBase leaves a table's first region out of a scan of hbase:meta with a PrefixFilter.
FAIL_ON_HBASE = {"TestCreateTable"}


@dataclass(frozen=True)
class Build:
    program: Path
    tests: frozenset[str]


def build(work: Path) -> Build:
    folder = work / "gohbase"
    folder.mkdir()
    (folder / "go.mod").write_text(f"module compat\ngo 1.16\nrequire {MODULE} {VERSION}\n")
    go = ["env", "-C", str(folder), "go"]
    run([*go, "test", "-mod=mod", "-c", "-vet=off", "-tags=integration", "-o", "tests", MODULE])
    source = Path(run([*go, "list", "-m", "-f", "{{.Dir}}", MODULE]).strip())
    text = "".join((source / name).read_text() for name in TEST_FILES)
    return Build(folder / "tests", frozenset(re.findall(r"func (Test\w+)\(t \*testing", text)))


def check(built: Build, cluster: Cluster) -> Outcome:
    tests = built.tests - WRONG - (FAIL_ON_BASALT if cluster.is_basalt else FAIL_ON_HBASE)
    quorum = ",".join(node.zookeeper for node in cluster.nodes)
    selection = f"^({'|'.join(sorted(tests))})$"
    folder = cluster.client_folder()
    # One test would start and stop servers with the scripts in HBASE_HOME; this folder has none.
    done = execute(
        [built.program, "-test.v", "-test.timeout=5m", "-test.run", selection, "-host", quorum],
        folder,
        {"HBASE_HOME": str(folder)},
    )
    passed = set(re.findall(r"^--- PASS: (\w+)", done.output, re.MULTILINE))
    failure = ""
    if done.status != 0 or passed != tests or len(built.tests) != TEST_COUNT:
        lines = [it for it in done.output.splitlines() if not re.match(r"=== |\s*--- PASS", it)]
        lines += [it for it in done.errors.splitlines() if not it.startswith("time=")][:30]
        missing = ", ".join(sorted(tests - passed))
        failure = tail("\n".join(lines), 80) + f"\nof {len(built.tests)}, not passed: {missing}"
    return Outcome(f"gohbase on {cluster.name}", len(passed), done.seconds, failure)
