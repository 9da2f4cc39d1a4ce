"""Types the commands of shell.transcript into HBase's own shell and compares its answers.

In the transcript a command follows `> `, and `...` in an answer stands for any text.
"""

import doctest
import re

from harness import HERE, JVM_FLAGS, Cluster, Outcome, execute, tail
from servers import HBASE

PROMPT = re.compile(r"^hbase:\d+:\d+> ?.*\n?", re.MULTILINE)
TIMING = re.compile(r"Took [\d.]+ seconds *")
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def check(cluster: Cluster) -> Outcome:
    _, *pieces = re.split(r"^> (.*)\n", (HERE / "shell.transcript").read_text(), flags=re.MULTILINE)
    commands, expected = pieces[::2], pieces[1::2]
    folder = cluster.client_folder()
    java_options = [*JVM_FLAGS, "-Djruby.compile.mode=OFF", f"-Duser.home={folder}"]
    variables = {"TZ": "UTC", "JDK_JAVA_OPTIONS": " ".join(java_options)}
    done = execute([HBASE, "shell", folder], folder, variables, "\n".join(commands) + "\n")
    _, *answers = PROMPT.split(TIMING.sub("", done.output))
    compared = list(zip(commands, expected, answers, strict=False))
    failures = [
        f"> {command}\nexpected:\n{wanted}got:\n{answer[:1500]}"
        for command, wanted, answer in compared
        if not doctest.OutputChecker().check_output(wanted, answer, FLAGS)
    ]
    passed = len(compared) - len(failures)
    if done.status != 0 or not commands or len(compared) < len(commands):
        ending = tail(done.output + done.errors, 20)
        failures.append(f"it ended with status {done.status} at command {len(answers)}:\n{ending}")
    return Outcome(f"shell on {cluster.name}", passed, done.seconds, "\n".join(failures))
