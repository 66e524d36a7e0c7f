"""Captures targets of a usual size and of ten times that, and one that keeps mapping memory."""

import statistics
import subprocess
from pathlib import Path

from bench import MIB, Tools, captures, faster, ms, row, running, timed
from wide import DIMENSIONS, build_libraries

ROUNDS = 3
HEAP_MEBIBYTES = 16_000


def figures(tools: Tools, command: list[str], rounds: int) -> list[float]:
    """The median time of the capture, and of its pause."""
    ask = tools.panalyze("out.core", "--format", "csv", "select pause_ms from snapshots")
    runs = []
    with running(*command) as target:
        for _ in range(rounds):
            runs.append((timed(tools.pcap(target.pid)), float(subprocess.check_output(ask).split()[1]) / 1000))
            Path("out.core").unlink()
    return [statistics.median(column) for column in zip(*runs)]


def compare(name: str, usual: list[float], large: list[float]) -> None:
    for work, small, big in zip(("in all", "pause"), usual, large):
        row(f"capture of {name}: {work}", ms(big), f"a tenth {ms(small)}", big / small, "at most 12x")


def growth(tools: Tools) -> None:
    build_libraries(DIMENSIONS["libraries"][0])
    for shape in "threads", "mappings", "libraries", "files":
        count, name = DIMENSIONS[shape]
        compare(f"{count:,} {name}", *(figures(tools, [str(tools.build / "targets/wide"), shape, str(n)], ROUNDS) for n in (count // 10, count)))
    with running(tools.workload, "2048", "16", "20", "mapping") as target:
        ours, peer = captures(target, tools.pcap(target.pid), tools.gcore(target.pid))
        faster("2 GiB heap: pause of a thread that keeps mapping memory", ours.pause, "gcore", peer.pause)


def huge_heap(tools: Tools) -> None:
    """The large file outgrows the page cache, so its time is the disk's."""
    name = f"{HEAP_MEBIBYTES:,} MiB"
    available = int(Path("/proc/meminfo").read_text().split("MemAvailable:")[1].split()[0]) * 1024
    if available < 1.25 * HEAP_MEBIBYTES * MIB:
        return row(f"capture of {name}", "skipped: too little memory is free")
    sizes = (HEAP_MEBIBYTES // 10, ROUNDS), (HEAP_MEBIBYTES, 1)
    compare(name, *(figures(tools, [tools.workload, str(size), "16", "20"], rounds) for size, rounds in sizes))
