"""Runs a benchmark's own script under the original DGL, from the folder that make-peers filled."""

import json
import os
import subprocess
import sys
from pathlib import Path


def python_of(peers, library="dgl"):
    return Path(peers, library, "bin/python")


def _launch(python, arguments, threads):
    environment = {**os.environ, "DGLBACKEND": "pytorch"}
    if threads:
        environment["OMP_NUM_THREADS"] = str(threads)
    return {"args": [python, "-B", *map(str, arguments)], "env": environment, "text": True}


def answer_of(python, *arguments, threads=None):
    """The JSON in the last line that a script prints."""
    output = subprocess.check_output(**_launch(python, arguments, threads))
    return json.loads(output.splitlines()[-1])


def serve(measure):
    """Answers a `Server`'s questions, so that the two libraries can take turns."""
    print("ready", flush=True)
    for line in sys.stdin:
        print(measure(*json.loads(line)), flush=True)


class Server:
    """A script that calls `serve`."""

    def __init__(self, python, *arguments, threads=None):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 1}
        self._process = subprocess.Popen(**_launch(python, arguments, threads), **pipes)
        self._process.stdout.readline()  # Its start-up would slow our first case.

    def measure(self, *case):
        print(json.dumps(case), file=self._process.stdin)
        return float(self._process.stdout.readline())

    def close(self):
        self._process.communicate()
