"""Times the capture of whole MPI jobs, beside gcore on each rank."""

import os
import re
import shutil
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from bench import MIB, ROUNDS, Tools, faster, median_time, ms, row, running, timed

LAUNCHERS = {
    "openmpi": ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--mca", "btl", "self,vader"],
    "mpich": ["mpirun.mpich"],
}


@dataclass
class JobCapture:
    seconds: float
    skew: float
    pause: float


@contextmanager
def job(tools: Tools, library: str, ranks: int, asleep: range) -> Iterator[int]:
    """The other ranks spin in MPI_Allreduce."""
    program = str(tools.build / f"targets/ranks.{library}")
    with running(*LAUNCHERS[library], "-n", str(ranks), program, "straggler", *map(str, asleep)) as launcher:
        try:
            yield launcher.pid
        finally:
            launcher.process.terminate()
            launcher.process.wait()


def capture_once(tools: Tools, launcher: int) -> JobCapture:
    shutil.rmtree("job", ignore_errors=True)
    command = [str(tools.build / "pcap"), "--job", str(launcher), "-o", "job", "--stacks-only"]
    start = time.perf_counter()
    said = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    seconds = time.perf_counter() - start
    skew, pause = (float(number) / 1000 for number in re.findall(r"([\d.]+) ms", said))
    return JobCapture(seconds, skew, pause)


def capture(tools: Tools, launcher: int) -> JobCapture:
    runs = [capture_once(tools, launcher) for _ in range(ROUNDS + 1)][1:]
    return JobCapture(*(statistics.median(getattr(run, name) for run in runs) for name in ("seconds", "skew", "pause")))


def gcore_each(tools: Tools) -> float:
    """Of the ranks last captured, with one gdb at a time on each CPU."""

    def gcore(pid: str) -> None:
        timed([tools.gdb18, "-batch", "-nx", "-p", pid, "-ex", f"gcore out.{pid}"])

    pids = [path.name.split(".")[-3] for path in Path("job").iterdir()]
    start = time.perf_counter()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(gcore, pids))
    seconds = time.perf_counter() - start
    for path in Path().glob("out.*"):
        path.unlink()
    return seconds


def beside_gcore(tools: Tools, work: str, launcher: int) -> JobCapture:
    ours = capture(tools, launcher)
    faster(f"{work}: `--job --stacks-only`", ours.seconds, "gcore on each", statistics.median(gcore_each(tools) for _ in range(3)), "20x")
    row("the same: pause; skew", f"{ms(ours.pause)}; {ms(ours.skew)}")
    return ours


def jobs(tools: Tools) -> None:
    for library, name in ("openmpi", "Open MPI"), ("mpich", "MPICH"):
        with job(tools, library, 8, range(1)) as launcher:
            beside_gcore(tools, f"8 {name} ranks, 7 spinning", launcher)
    with job(tools, "openmpi", 26, range(26)) as launcher:
        few = beside_gcore(tools, "26 Open MPI ranks, asleep", launcher)
        row("the same: disk for each rank", f"{max(path.stat().st_blocks for path in Path('job').iterdir()) * 512 / MIB:.1f} MiB")
        row("the same: `panalyze --job`, stacks", ms(median_time(tools.panalyze("--job", str(launcher), "-q", "stacks"))))
    with job(tools, "openmpi", 260, range(260)) as launcher:
        many = capture(tools, launcher)
        row("260 Open MPI ranks, asleep: `--job --stacks-only`", ms(many.seconds), f"26 ranks {ms(few.seconds)}", many.seconds / few.seconds, "at most 12x")
        row("the same: pause; skew", f"{ms(many.pause)}; {ms(many.skew)}")
