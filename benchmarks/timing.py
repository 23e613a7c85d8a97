"""Timing calls and commands."""

import compileall
import os
import resource
import shutil
import subprocess
import sys
import time
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median

RSCRIPT = shutil.which("Rscript", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}") or "Rscript"
# A fresh parent, because a child's peak memory starts from that of the process that it was forked from.
_MEASURE = (
    "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, capture_output=True);"
    "used = r.getrusage(r.RUSAGE_CHILDREN); print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)"
)


def timed(job, *arguments, budget=1.0, clock=time.process_time):
    """The median time of as many runs as fit the budget, and the job's answer."""
    times = []
    while sum(times) < budget:
        started = clock()
        answer = job(*arguments)
        times.append(clock() - started)
    return median(times), answer


def duration(seconds):
    return f"{seconds:.1f} s" if seconds >= 2 else f"{seconds * 1000:,.{int(seconds < 0.1)}f} ms"


@cache
def _compile_sources():
    """As pip does on installing. A clone that may not write its bytecode would compile it in every command."""
    for package in ("dif_anchor", "dif_anchor_native"):
        compileall.compile_dir(Path(find_spec(package).origin).parent, quiet=2)


def limit_processor(seconds):
    """The system kills this process, or one that it starts, once that has used so much processor time."""
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))


def run_command(*arguments, limit=None):
    """The processor time and peak memory of one `dif-anchor` command, which fails after `limit` seconds."""
    _compile_sources()
    command = [sys.executable, "-c", _MEASURE, sys.executable, "-m", "dif_anchor", *map(str, arguments)]
    prepare = limit and partial(limit_processor, limit)
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, preexec_fn=prepare).stdout
    seconds, megabytes = map(float, printed.split())
    return f"{seconds:.2f} s", f"{megabytes:,.0f} MB"
