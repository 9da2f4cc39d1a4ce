"""What the checks share: a cluster as its clients see it, commands, and outcomes."""

import os
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from servers import Server

HERE = Path(__file__).resolve().parent
COMMAND_SECONDS_MAX = 900
# These programs are short, so a quick start is worth more than optimized code.
JVM_FLAGS = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xshare:auto", "-Xmx1g")
LOG_SETTINGS = """\
log4j.rootLogger=WARN,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.target=System.err
log4j.appender.console.layout=org.apache.log4j.SimpleLayout
"""
_stopping = threading.Event()


class Cluster:
    def __init__(self, nodes: Sequence[Server], work: Path) -> None:
        self.nodes = list(nodes)
        self.is_basalt = nodes[0].name == "Basalt"
        self.name = nodes[0].name + (f" x{len(nodes)}" if self.is_basalt else "")
        self._work = work

    def client_folder(self, *, bootstrap: bool = False) -> Path:
        """A new folder whose conf/hbase-site.xml says where the cluster is, and nothing else."""
        hosts, ports = zip(*(node.zookeeper.split(":") for node in self.nodes), strict=True)
        settings = {
            "hbase.zookeeper.quorum": ",".join(hosts),
            "hbase.zookeeper.property.clientPort": ports[0],
        }
        if bootstrap:
            settings["hbase.client.bootstrap.servers"] = self.addresses()
        properties = "".join(
            f"<property><name>{name}</name><value>{value}</value></property>"
            for name, value in settings.items()
        )
        folder = Path(tempfile.mkdtemp(dir=self._work))
        (folder / "conf").mkdir()
        (folder / "conf/hbase-site.xml").write_text(f"<configuration>{properties}</configuration>")
        (folder / "conf/log4j.properties").write_text(LOG_SETTINGS)
        # Jobs ask DNS for each server's name, and wait long where nothing answers for loopback.
        (folder / "conf/jndi.properties").write_text("com.sun.jndi.dns.timeout.retries=0\n")
        (folder / "hosts").write_text(f"127.0.0.1 localhost {socket.gethostname()}\n")
        return folder

    def addresses(self) -> str:
        return ",".join(node.address for node in self.nodes)

    def log_ends(self) -> str:
        logs = ((node, (node.folder / "log").read_text(errors="replace")) for node in self.nodes)
        return "".join(f"The log of {node.address} ends:\n{tail(log, 5)}\n" for node, log in logs)


@dataclass(frozen=True)
class Outcome:
    name: str
    passed: int
    seconds: float
    failure: str = ""

    def reported(self) -> "Outcome":
        verdict = "FAILED" if self.failure else "ok"
        line = f"{verdict:6} {self.name:48} {self.passed:4} passed {self.seconds:5.0f} s"
        print(f"{line}\n{self.failure}".rstrip(), flush=True)
        return self


@dataclass(frozen=True)
class Finished:
    status: int
    output: str
    errors: str
    seconds: float


def execute(
    command: Sequence[str | Path],
    folder: Path,
    variables: Mapping[str, str] | None = None,
    script: str = "",
) -> Finished:
    """Runs a command in a folder. It is killed if it hangs, or at `stop_commands`."""
    began = time.monotonic()
    (folder / "input").write_text(script)
    with (
        (folder / "input").open() as stdin,
        subprocess.Popen(
            command,
            cwd=folder,
            env={**os.environ, **(variables or {})},
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            errors="replace",
        ) as process,
    ):
        while True:
            try:
                output, errors = process.communicate(timeout=0.5)
                return Finished(process.returncode, output, errors, time.monotonic() - began)
            except subprocess.TimeoutExpired:
                if _stopping.is_set() or time.monotonic() - began > COMMAND_SECONDS_MAX:
                    process.kill()


def stop_commands() -> None:
    _stopping.set()


def tail(text: str, line_count: int) -> str:
    return "\n".join(line[:400] for line in text.splitlines()[-line_count:])
