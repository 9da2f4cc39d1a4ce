"""Throw-away Basalt and HBase servers on free loopback ports."""

import ctypes
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

HBASE = Path(__file__).resolve().with_name("hbase")
# HBase's first start includes its download.
START_SECONDS_MAX = 900
PR_SET_PDEATHSIG = 1


@dataclass(frozen=True)
class Server:
    name: str
    address: str
    pid: int
    folder: Path


class Servers:
    """Starts servers, each in a folder of its own. `servers()` makes one and cleans up after it."""

    def __init__(self, cleanup: ExitStack) -> None:
        self._cleanup = cleanup

    def basalt(self, binary: Path) -> Server:
        folder, [port] = self._folder(), _free_ports(1)
        command = [str(binary), "start", "--data", str(folder / "data"), "--port", str(port)]
        command += ["--zookeeper-port", "0"]
        # A BASALT_* variable would change its defaults, or join it to a real cluster.
        environment = {k: v for k, v in os.environ.items() if not k.startswith("BASALT_")}
        pid = self._start("Basalt", command, environment, folder, lambda log: "\nready" in log)
        return Server("Basalt", f"127.0.0.1:{port}", pid, folder)

    def hbase(self, *, fsync: bool = False) -> Server:
        name = "HBase with fsync" if fsync else "HBase"
        folder, ports = self._folder(), _free_ports(3)
        command = [str(HBASE), "start", str(folder), *map(str, ports)]
        environment = {**os.environ, "PEER_LOG": "INFO", "PEER_HSYNC": str(fsync).lower()}
        ready = "Master has completed initialization"
        pid = self._start(name, command, environment, folder, lambda log: ready in log)
        return Server(name, f"127.0.0.1:{ports[0]}", pid, folder)

    def _folder(self) -> Path:
        return Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="basalt-peer-")))

    def _start(
        self,
        name: str,
        command: Sequence[str],
        environment: Mapping[str, str],
        folder: Path,
        is_ready: Callable[[str], bool],
    ) -> int:
        note(f"starting {name}")
        log = folder / "log"
        with log.open("wb") as output:
            process = subprocess.Popen(
                command,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                # Not a new session: Linux would then share out the CPU by session, not by thread.
                process_group=0,
                preexec_fn=_end_with_parent,  # noqa: PLW1509 (these scripts have no threads)
            )
        self._cleanup.callback(_kill, process)
        deadline = time.monotonic() + START_SECONDS_MAX
        while not is_ready(text := "\n" + log.read_text(errors="replace")):
            if process.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"{name} did not start. Its log ends:\n{text[-4000:]}")
            time.sleep(0.1)
        return process.pid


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


def _end_with_parent() -> None:
    """Ends a server even if this script is killed outright."""
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def _kill(process: "subprocess.Popen[bytes]") -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in sockets]
