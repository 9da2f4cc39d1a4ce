"""Compiles the JUnit tests under java/ against each release of the Java client, and runs them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import HERE, JVM_FLAGS, Cluster, Outcome, execute, tail
from servers import HBASE, run

JUNIT = "junit:junit:4.13.2"
# The two exceptions are about the clients' own jars: stale manifests and missing annotations.
LINTS = ("-Xlint:all,-path,-classfile", "-Werror")


@dataclass(frozen=True)
class Suite:
    name: str
    artifacts: str
    # Folders of java/. Those that begin with `basalt` are not run against HBase.
    folders: str
    # With and without --add-opens, which changes what a client sends.
    opens: Sequence[bool] = (False, True)
    needs_bootstrap_servers: bool = False


CLIENT_2_6 = "2.6.4-hadoop3"
SUITES = {
    suite.name: suite
    for suite in (
        Suite(
            "jobs",
            "org.apache.spark:spark-core_2.12:3.5.10,hbase-mapreduce:2.6.1-hadoop3",
            "common classic jobs spark basalt-tools",
            opens=(True,),
        ),
        Suite("java-0.96", "0.96.2-hadoop2", "basalt-oldest", opens=(False,)),
        Suite("java-1.2", "1.2.6", "common htable classic", opens=(False,)),
        Suite(
            "java-1.4",
            "1.4.14,hbase-server:1.4.14,org.codehaus.jackson:jackson-mapper-asl:1.9.13",
            "common htable classic jobs",
        ),
        Suite(
            "java-2.1",
            "2.1.4,hbase-common:2.1.4,hbase-mapreduce:2.1.5,org.apache.hadoop:hadoop-client:2.7.7",
            "common client basalt classic jobs",
        ),
        Suite("java-2.5", "2.5.13-hadoop3", "common client recent basalt classic"),
        Suite("java-2.6", CLIENT_2_6, "common client recent basalt classic"),
        Suite(
            "java-3.0", "3.0.0-beta-1", "common client recent basalt", needs_bootstrap_servers=True
        ),
    )
}


class Build:
    """A suite, compiled."""

    def __init__(self, suite: Suite, work: Path) -> None:
        self.suite = suite
        folders = (HERE / "java" / name for name in suite.folders.split())
        self._sources = [source for folder in folders for source in sorted(folder.glob("*.java"))]
        classes = work / suite.name
        junit, self._jars = (
            run([HBASE, "classpath", it]).strip() for it in (JUNIT, suite.artifacts)
        )
        self._own = f"{classes}:{junit}"
        flags = [*(f"-J{flag}" for flag in JVM_FLAGS), *LINTS, "-proc:none", "-encoding", "UTF-8"]
        run(["javac", *flags, "-cp", f"{junit}:{self._jars}", "-d", classes, *self._sources])

    def plain_java(self, folder: Path) -> list[str | Path]:
        return ["java", "-cp", f"{folder / 'conf'}:{self._own}:{self._jars}"]

    def check(self, cluster: Cluster, *, only: str, opens: bool) -> Outcome:
        name = f"{self.suite.name}{' --add-opens' if opens else ''} on {cluster.name}"
        tests = [
            source
            for source in self._sources
            if source.stem.endswith("Test") and re.search(only, source.stem)
            if cluster.is_basalt or not source.parent.name.startswith("basalt")
        ]
        if not tests:
            is_by_choice = bool(only) or not cluster.is_basalt
            return Outcome(name, 0, 0, "" if is_by_choice else "it has no tests")
        folder = cluster.client_folder(bootstrap=self.suite.needs_bootstrap_servers)
        java = [HBASE, "java", self.suite.artifacts] if opens else self.plain_java(folder)
        properties = {
            "java.io.tmpdir": folder,
            "user.home": folder,
            "jdk.net.hosts.file": folder / "hosts",
            "compat.servers": cluster.addresses(),
        }
        command = [*java, *JVM_FLAGS, *(f"-D{key}={value}" for key, value in properties.items())]
        command += ["org.junit.runner.JUnitCore", *(f"compat.{test.stem}" for test in tests)]
        variables = {
            "PEER_CLASSPATH": f"{folder / 'conf'}:{self._own}",
            "SPARK_LOCAL_IP": "127.0.0.1",
        }
        done = execute(command, folder, variables)
        passed, expected = _passed_count(done.output), sum(map(_test_count, tests))
        if done.status == 0 and passed == expected:
            return Outcome(name, passed, done.seconds)
        reasons = f"{_without_library_frames(done.output)}\n{tail(_without_library_frames(done.errors), 10)}"
        return Outcome(name, passed, done.seconds, f"{reasons}\n{expected} should have passed")


def _test_count(source: Path) -> int:
    text = source.read_text()
    runs_twice = re.search(r"extends (SyncAndAsync|RowCase|PeopleCase)", text)
    return text.count("@Test") * (2 if runs_twice else 1)


def _passed_count(output: str) -> int:
    if counts := re.search(r"^Tests run: (\d+), +Failures: (\d+)", output, re.MULTILINE):
        return max(int(counts[1]) - int(counts[2]), 0)
    count = re.search(r"^OK \((\d+) tests?\)", output, re.MULTILINE)
    return int(count[1]) if count else 0


def _without_library_frames(output: str) -> str:
    noise = re.compile(r"\s+(at (org|java|jdk|com|scala)\.|\.\.\. \d+)")
    return "\n".join(line[:600] for line in output.splitlines() if not noise.match(line))
