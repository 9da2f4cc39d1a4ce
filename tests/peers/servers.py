"""Throw-away Basalt and HBase servers on free loopback ports."""

import ctypes
import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

HBASE = Path(__file__).resolve().with_name("hbase")
# HBase's first start includes its download.
START_SECONDS_MAX = 900
PR_SET_PDEATHSIG = 1
LOOPBACK = "127.0.0.1"
BASALT_READY = "\nready"
HBASE_READY = "Master has completed initialization"


@dataclass(frozen=True, eq=False)
class Server:
    name: str
    address: str
    pid: int
    folder: Path
    zookeeper: str
    command: Sequence[str]


class Servers:
    """Starts servers, each in a folder of its own. `servers()` makes one and cleans up after it."""

    def __init__(self, cleanup: ExitStack) -> None:
        self._cleanup = cleanup
        self._processes: dict[int, subprocess.Popen[bytes]] = {}

    def basalt(self, binary: Path) -> Server:
        return self.basalt_cluster(binary, 1)[0]

    def basalt_cluster(self, binary: Path, node_count: int) -> list[Server]:
        """Nodes on addresses of their own, with the same ports, as HBase's clients expect."""
        network = f"127.{random.randint(1, 254)}.{random.randint(1, 254)}"
        hosts = [f"{network}.{n + 1}" for n in range(node_count)] if node_count > 1 else [LOOPBACK]
        port, zookeeper_port = _free_ports(2)
        masters = ["--masters", ",".join(f"{host}:{port}" for host in hosts)] if hosts[1:] else []
        launched = []
        for host in hosts:
            folder = self._folder()
            command = [str(binary), "start", "--data", str(folder / "data"), "--listen", host]
            command += ["--port", str(port), "--zookeeper-port", str(zookeeper_port), *masters]
            process = self._launch("Basalt", command, _without_basalt_options(), folder)
            address, zookeeper = f"{host}:{port}", f"{host}:{zookeeper_port}"
            node = Server("Basalt", address, process.pid, folder, zookeeper, command)
            launched.append((node, process))
        return [_once_ready(node, process, BASALT_READY) for node, process in launched]

    def restart(self, node: Server) -> Server:
        """Brings back a Basalt node that was killed, with its data."""
        process = self._launch(node.name, node.command, _without_basalt_options(), node.folder)
        return _once_ready(replace(node, pid=process.pid), process, BASALT_READY)

    def kill(self, server: Server) -> None:
        _kill(self._processes[server.pid])

    def hbase(self, *, fsync: bool = False) -> Server:
        name = "HBase with fsync" if fsync else "HBase"
        folder, ports = self._folder(), _free_ports(3)
        command = [str(HBASE), "start", str(folder), *map(str, ports)]
        environment = {**os.environ, "PEER_LOG": "INFO", "PEER_HSYNC": str(fsync).lower()}
        process = self._launch(name, command, environment, folder)
        address, zookeeper = f"{LOOPBACK}:{ports[0]}", f"{LOOPBACK}:{ports[2]}"
        server = Server(name, address, process.pid, folder, zookeeper, command)
        return _once_ready(server, process, HBASE_READY)

    def _folder(self) -> Path:
        return Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="basalt-peer-")))

    def _launch(
        self, name: str, command: Sequence[str], environment: Mapping[str, str], folder: Path
    ) -> "subprocess.Popen[bytes]":
        note(f"starting {name}")
        with (folder / "log").open("wb") as output:
            process = subprocess.Popen(
                command,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                # Not a new session: Linux would then share out the CPU by session, not by thread.
                process_group=0,
                preexec_fn=_end_with_parent,  # noqa: PLW1509 (no other thread runs at this point)
            )
        self._cleanup.callback(_kill, process)
        self._processes[process.pid] = process
        return process


@contextmanager
def servers() -> Iterator[Servers]:
    """Stops every server and removes its data at the end, also after a failure or a signal."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    with ExitStack() as cleanup:
        yield Servers(cleanup)


def run(command: Sequence[str | Path], script: str = "") -> str:
    """The output of a command that must succeed."""
    done = subprocess.run(command, input=script, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        words = " ".join(map(str, command))
        sys.exit(f"`{words}` ended with status {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def _once_ready(server: Server, process: "subprocess.Popen[bytes]", sign: str) -> Server:
    deadline = time.monotonic() + START_SECONDS_MAX
    while sign not in (text := "\n" + (server.folder / "log").read_text(errors="replace")):
        if process.poll() is not None or time.monotonic() > deadline:
            sys.exit(f"{server.name} did not start. Its log ends:\n{text[-4000:]}")
        time.sleep(0.1)
    return server


def _without_basalt_options() -> dict[str, str]:
    """A BASALT_* variable would change a node's defaults, or join it to a real cluster."""
    return {name: value for name, value in os.environ.items() if not name.startswith("BASALT_")}


def _end_with_parent() -> None:
    """Ends a server even if this script is killed outright."""
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def _kill(process: "subprocess.Popen[bytes]") -> None:
    # Once a process has been waited for, its id may be another's.
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        sockets = [held.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in sockets]
