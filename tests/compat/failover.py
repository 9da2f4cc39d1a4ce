"""Splits regions and kills each node of three under a Java client with default settings."""

import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from harness import JVM_FLAGS, Cluster, Outcome, tail
from java_clients import CLIENT_2_6, Build, Suite
from servers import servers

SUITE = Suite("failover", CLIENT_2_6, "common failover")
STALL_SECONDS_MAX = 2.2
# Each round is a new cluster, whose nodes all lead regions when their turn comes.
TIMED_ROUND_COUNT = 3


class ClientFailedError(Exception):
    pass


def check(basalt: Path, work: Path, *, is_timed: bool) -> Outcome:
    build, began = Build(SUITE, work), time.monotonic()
    stalls: list[float] = []

    def record(event: str, stall: float) -> None:
        stalls.append(stall)
        print(f"       {event:40} longest stall {stall:5.2f} s", flush=True)

    failure = ""
    try:
        for _ in range(TIMED_ROUND_COUNT if is_timed else 1):
            _run_round(basalt, build, work, record)
    except ClientFailedError as error:
        failure = str(error)
    if is_timed and not failure:
        print(f"longest stall: {max(stalls):.2f} s (the target is at most {STALL_SECONDS_MAX} s)")
        failure = "the target was missed" if max(stalls) > STALL_SECONDS_MAX else ""
    return Outcome("failover on Basalt x3", len(stalls), time.monotonic() - began, failure)


def _run_round(
    basalt: Path, build: Build, work: Path, record: Callable[[str, float], None]
) -> None:
    with servers() as start:
        cluster = Cluster(start.basalt_cluster(basalt, 3), work)
        folder = cluster.client_folder()
        with (folder / "log").open("w") as log:
            command = [*build.plain_java(folder), *JVM_FLAGS, "compat.SteadyLoad"]
            pipe = subprocess.PIPE
            client = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log, text=True)

        def ask(request: str) -> float:
            """See SteadyLoad.java for the requests."""
            assert client.stdin is not None
            assert client.stdout is not None
            try:
                print(request, file=client.stdin, flush=True)
                return float(client.stdout.readline())
            except (BrokenPipeError, ValueError):
                ending = tail((folder / "log").read_text(errors="replace"), 60)
                raise ClientFailedError(f"{ending}\n{cluster.log_ends()}") from None

        try:
            ask("settle")
            ask("split")
            record("split", ask("settle"))
            for number, node in enumerate(cluster.nodes, 1):
                led_count = int(ask(f"regions {node.address}"))
                if led_count == 0:
                    raise ClientFailedError(
                        f"node {number} leads no region, so its death tests nothing"
                    )
                start.kill(node)
                record(f"SIGKILL of node {number}, which led {led_count} regions", ask("settle"))
                cluster.nodes[number - 1] = start.restart(node)
                record(f"restart of node {number}", ask("settle"))
            print(f"       {ask('verify'):.0f} rows were written, and each is there once")
        finally:
            client.kill()
            client.wait()
