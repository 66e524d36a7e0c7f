"""Times queries over whole jobs: a folder of real ranks, and reduced results of simulated ones."""

import mmap
import os
import re
import shutil
import sqlite3
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from bench import ROUNDS, Tools, faster, median_time, ms, peak_mebibytes, row, timed
from jobs import capture_once, job

NODE_RANKS = 100
REDUCED = "ranks,stacks"
WITH_FRAMES = "ranks,stacks,threads,lanes,frames,waits,stack_members"


def gdb_each(tools: Tools, cores: list[Path]) -> float:
    """As STAT's core merger does, with one gdb at a time on each CPU. Its parsing is not counted."""
    program = str(tools.build / "targets/ranks.openmpi")
    commands = [[tools.gdb18, "-batch", "-nx", "-ex", "thread apply all bt", program, str(core)] for core in cores]
    start = time.perf_counter()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(timed, commands))
    return time.perf_counter() - start


def simulate(node: str, folder: str, nodes: range) -> None:
    """Copies one node's database, each time with the next ranks."""
    shutil.rmtree(folder, ignore_errors=True)
    os.mkdir(folder)
    for number in nodes:
        first = number * NODE_RANKS
        with closing(sqlite3.connect(shutil.copy(node, f"{folder}/{number}.db"))) as database:
            database.create_function("moved", 1, lambda ranks: re.sub(r"\d+", lambda rank: str(int(rank[0]) + first), ranks))
            database.executescript(
                f"""pragma synchronous = off; begin;
                update snapshots set rank = rank + {first}, host = 'node{number}', job_size = null;
                update ranks set rank = rank + {first};
                update stacks set ranks = moved(ranks); update call_tree set ranks = moved(ranks); commit"""
            )


def merge_time(command: list[str]) -> float:
    """As for a capture: with no old file to replace, no writing still under way, and memory touched."""
    size = sum(path.stat().st_size for path in Path("nodes").iterdir())
    os.sync()

    def once() -> float:
        Path("all.db").unlink(missing_ok=True)
        mmap.mmap(-1, 2 * size, mmap.MAP_PRIVATE | mmap.MAP_POPULATE).close()
        return timed(command)

    return statistics.median(once() for _ in range(ROUNDS // 2))


def folder(tools: Tools, cores: list[Path]) -> None:
    ours = median_time(tools.panalyze("job", "-q", "stacks"))
    faster("merged stacks of 256 ranks", ours, "a gdb on each core", gdb_each(tools, cores), "50x")
    row("the same: the summary", ms(median_time(tools.panalyze("job"))))
    os.mkdir("many")
    for copy in range(10):
        for core in cores:
            os.link(core, f"many/{copy}.{core.name}")
    command = tools.panalyze("many", "-q", "stacks")
    many = median_time(command)
    row("merged stacks of 2,560 snapshots", f"{ms(many)}; {peak_mebibytes(command):.0f} MiB", f"256: {ms(ours)}", many / ours, "at most 12x")


def reduced(tools: Tools, cores: list[Path], tables: str, work: str) -> None:
    reduce = tools.panalyze(*map(str, cores[:NODE_RANKS]), "--db", "node.db", "--tables", tables)
    row(f"reducing {NODE_RANKS} ranks{work}", f"{ms(median_time(reduce))}; {Path('node.db').stat().st_size // 1024} KiB")
    merge = tools.panalyze("nodes", "--db", "all.db")
    simulate("node.db", "nodes", range(100))
    few = merge_time(merge)
    simulate("node.db", "nodes", range(1000))
    many = merge_time(merge)
    row(f"merging 100,000 ranks{work}", ms(many), f"10,000: {ms(few)}", many / few, "at most 12x")
    row("the same: peak memory", f"{peak_mebibytes(merge):.0f} MiB", goal="under 1 GiB")


def million(tools: Tools) -> None:
    os.mkdir("parts")
    for part in range(10):
        simulate("node.db", "nodes", range(part * 1000, (part + 1) * 1000))
        subprocess.run(tools.panalyze("nodes", "--db", f"parts/{part}.db"), check=True)
    for work, arguments in (
        ("findings of 100,000 ranks", ("parts/0.db", "-q", "findings")),
        ("merging ten of those into a million", ("parts", "--db", "all.db")),
        ("findings of a million ranks", ("all.db", "-q", "findings")),
        ("call tree of a million ranks", ("all.db", "-q", "tree")),
    ):
        command = tools.panalyze(*arguments)
        row(work, f"{ms(median_time(command))}; {peak_mebibytes(command):.0f} MiB")


def merging(tools: Tools) -> None:
    with job(tools, "openmpi", 256, range(5, 6)) as launcher:
        capture_once(tools, launcher)
    cores = sorted(Path("job").iterdir())
    folder(tools, cores)
    reduced(tools, cores, WITH_FRAMES, ", with every frame")
    reduced(tools, cores, REDUCED, "")
    million(tools)
