"""Timing fresh processes on Linux, and printing the results as the manual's tables."""

import subprocess
import sys
import time
from typing import NamedTuple

# A small process starts each command: a child's peak memory would otherwise begin at this one's.
METER = """
import os, subprocess, sys
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=2).pid, 0)
print(usage.ru_maxrss)
sys.exit(status != 0)
"""
missed = []


class Cost(NamedTuple):
    seconds: float
    gigabytes: float

    def __str__(self):
        return f"{self.seconds:.{0 if self.seconds >= 100 else 1}f} s, {self.gigabytes:.2f} GB"


def cost(command, repeats=1, environment=None):
    """The best time of a command, with its peak memory."""
    runs = []
    for _ in range(repeats):
        started, metered = time.perf_counter(), [sys.executable, "-S", "-c", METER, *map(str, command)]
        done = subprocess.run(metered, capture_output=True, text=True, env=environment)
        if done.returncode:
            sys.exit(done.stderr[-2000:])
        runs.append(Cost(time.perf_counter() - started, int(done.stdout) * 1024 / 1e9))
    return min(runs)


def table(header, rows):
    lines = ["| " + " | ".join(map(str, cells)) + " |" for cells in (header, *rows)]
    print("", lines[0], "|---" * len(header) + "|", *lines[1:], "", sep="\n", flush=True)


def target(name, value, at_least=None, at_most=None):
    met = value >= at_least if at_least else value <= at_most
    bound = f">= {at_least}" if at_least else f"<= {at_most}"
    print(f"{'met   ' if met else 'MISSED'} {name}: {value:.2f} (target {bound})", flush=True)
    missed.extend([] if met else [name])
