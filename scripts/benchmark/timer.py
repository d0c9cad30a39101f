"""Time pieces of code for the benchmark, each in a fork of this process. Any version of the package may be on the path.

The arguments are modules to import first. Each line of standard input is a job, and each of standard output its cost.
"""

import contextlib
import importlib
import json
import os
import re
import resource
import shlex
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

PROGRAM = [sys.executable, "-m", "roomacoustics"]


def command(line: str) -> None:
    """Run a whole command. One of many files may be refused, but a command that fails outright is an error."""
    done = subprocess.run([*PROGRAM, *shlex.split(line)], stdout=subprocess.PIPE, check=False)
    if done.returncode and not done.stdout:
        raise RuntimeError(f"`{line}` failed")


def call(line: str) -> None:
    """Run a command in this process."""
    from roomacoustics.cli.main import main

    if main(shlex.split(line)):
        raise RuntimeError(f"`{line}` failed")


def serve(recording: str) -> None:
    """Start the server on this machine, have it estimate one upload, and stop it."""
    with subprocess.Popen([*PROGRAM, "serve", "--port", "0", "--no-browser"], stdout=subprocess.PIPE) as server:
        try:
            address = re.search(r"http://\S+/", server.stdout.readline().decode())[0]
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            opener.open(f"{address}api/estimate", Path(recording).read_bytes()).read()
        finally:
            server.terminate()


def cost(setup: str, code: str) -> dict[str, float]:
    def core_s() -> float:
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    names = {"command": command, "call": call, "serve": serve}
    exec(setup, names)
    started_s, started_core_s = time.perf_counter(), core_s()
    exec(code, names)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    peak_mb = peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6
    return {"wall_s": time.perf_counter() - started_s, "core_s": core_s() - started_core_s, "peak_mb": peak_mb}


def main() -> None:
    for module in sys.argv[1:]:
        importlib.import_module(module)
    for line in iter(sys.stdin.readline, ""):
        if not (child := os.fork()):
            with contextlib.redirect_stdout(sys.stderr):
                result = cost(*json.loads(line))
            print(json.dumps(result), flush=True)
            os._exit(0)  # An orderly exit would take a second to take torch apart.
        if os.waitpid(child, 0)[1]:
            print("null", flush=True)


if __name__ == "__main__":
    main()
