"""Runs everything that panalyze offers on inputs of a usual size and of ten times that.

Times are CPU time. Run this file itself, with the build folder and a pattern, to see each item.
"""

import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from bench import HERE, Tools, ms, row, running, timed

CPU_LIMIT_SECONDS = 20
FUNCTIONS = "select symbol(pc, thread), read_u64(sp, thread), eval('count', thread, depth), source(thread, file, line, 0) from frames"
GOAL = 12
MARKED_RANK = 0x1234567
# The shapes of tests/targets/wide.c, and two more, at their large size.
DIMENSIONS = {
    "threads": (10_000, "threads on one mutex"),
    "stacks": (10_000, "different stacks"),
    "chain": (10_000, "threads in a chain"),
    "cycle": (10_000, "threads in a cycle"),
    "pairs": (10_000, "threads deadlocked in pairs"),
    "recursion": (100_000, "frames of recursion"),
    "mutual": (100_000, "frames of mutual recursion"),
    "mappings": (60_000, "mappings"),
    "libraries": (1000, "libraries"),
    "heap": (16_000, "MiB of sparse heap"),
    "files": (10_000, "open files"),
    "team": (2000, "OpenMP threads"),
    "ranks": (200, "snapshots of a hung team"),
}


@dataclass(order=True)
class Cost:
    seconds: float
    mebibytes: float
    lines: int


def cost_of(command: list[str]) -> Cost:
    """A command that runs into the limit counts as having taken that long."""
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as said:
        limited = ["time", "-f", "%M", "prlimit", f"--cpu={CPU_LIMIT_SECONDS}", *command]
        with open("typed") as typed, subprocess.Popen(limited, stdin=typed, stdout=out, stderr=said) as child:
            _, status, usage = os.wait4(child.pid, 0)
        seconds = usage.ru_utime + usage.ru_stime
        said.seek(0)
        words = said.read().decode(errors="replace")
        assert not status or seconds > CPU_LIMIT_SECONDS - 1, f"{command}: {words}"
        out.seek(0)
        return Cost(seconds, int(words.split()[-1]) / 1024, out.read(4096).count(b"\n"))


def build_libraries(count: int) -> None:
    """Each has a build id of its own, so nothing that is read from one serves another."""
    mark = b"0123456789abcdefghij"
    source = str(HERE.parent / "targets/wide.c")
    timed(["cc", "-g", "-shared", "-fPIC", "-DLIBRARY", f"-Wl,--build-id=0x{mark.hex()}", "-o", "library.so", source])
    library = Path("library.so").read_bytes()
    for number in range(count):
        Path(f"{number}.so").write_bytes(library.replace(mark, b"%20d" % number))


@contextmanager
def captured(tools: Tools, shape: str, count: int) -> Iterator[int]:
    """Leaves the snapshot in `input`. Gives the pid."""
    command = [str(tools.build / "targets/wide"), shape, str(count)]
    if shape == "libraries":
        build_libraries(count)
    elif shape == "team":
        command = ["env", "OMP_STACKSIZE=64k", str(tools.build / "targets/omp_busy.gcc-O2"), shape, str(count)]
    elif shape == "ranks":
        command = ["env", f"PMI_RANK={MARKED_RANK}", str(tools.build / "targets/omp_hang.gcc-O2"), "straggler"]
    with running(*command) as target:
        timed(tools.pcap(target.pid, "-o", "input", *(["--stacks-only"] if shape == "ranks" else [])))
        if shape == "ranks":
            make_job(count)
        yield target.pid


def make_job(count: int) -> None:
    core = Path("input").read_bytes()
    Path("input").unlink()
    Path("input").mkdir()
    for rank in range(count):
        Path(f"input/{rank}.core").write_bytes(core.replace(MARKED_RANK.to_bytes(8, "little"), rank.to_bytes(8, "little")))


def questions(tools: Tools) -> dict[str, str]:
    """The SQL of every table, view and named query."""
    schema = subprocess.check_output(tools.panalyze("--schema"), text=True)
    tables = {name: f"select * from {name};" for name in re.findall(r"^## (\w+)$", schema, re.M)}
    queries = sorted((HERE.parents[1] / "queries").glob("*.sql"))
    return tables | {f"-q {path.stem}": re.sub(r":[a-z_]+", "null", path.read_text()) for path in queries}


def interfaces(tools: Tools, pid: int) -> dict[str, list[str]]:
    frames, opened = "select * from frames", "select panalyze_open('input')"
    Path("typed").write_text(".threads\n.backtrace\n.findings\n")
    return {
        "a table": tools.panalyze("input", frames),
        "JSON": tools.panalyze("input", "--format=json", frames),
        "a terminal": ["script", "-qec", f"stty cols 100 rows 50; {tools.build}/panalyze input", "/dev/null"],
        "--db": tools.panalyze("input", "--db", "saved.db"),
        "--dot": tools.panalyze("input", "--dot", "out.dot"),
        "--html": tools.panalyze("input", "--html", "out.html", "--html-with", "source,values,environment"),
        "the shell": tools.panalyze("input", "-i"),
        "the extension": ["sqlite3", ":memory:", f".load {tools.build}/panalyze.so", opened, frames, "select * from findings"],
        "live": tools.panalyze("--pid", str(pid)),
        "a join by address": tools.panalyze("input", "select path from frames join mappings using (snapshot) where sp >= start and sp < end"),
        "functions": tools.panalyze("input", "--format=csv", FUNCTIONS),
    }


def costs(tools: Tools, shape: str, count: int, sql: dict[str, str], only: str) -> dict[str, Cost]:
    os.mkdir(f"{shape}{count}")
    os.chdir(f"{shape}{count}")
    with captured(tools, shape, count) as pid, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        commands = {name: tools.panalyze("input", "--format=csv", "--sql", text) for name, text in sql.items()}
        commands = {name: command for name, command in (commands | interfaces(tools, pid)).items() if re.search(only, name)}
        result = dict(zip(commands, pool.map(cost_of, commands.values())))
    if "--db" in result:
        result["a database's summary"] = cost_of(tools.panalyze("saved.db"))
    os.chdir("..")
    subprocess.run(["rm", "-r", f"{shape}{count}"], check=True)
    return result


def growth(tools: Tools, shape: str, only: str = "") -> dict[str, tuple[Cost, Cost]]:
    """What gives no rows is run all at once."""
    count, sql = DIMENSIONS[shape][0], questions(tools)
    usual = costs(tools, shape, count // 10, sql, only)
    empty = [name for name in sql if name in usual and usual[name].lines < 2 and not only]
    if empty:
        sql["what is empty"] = "\n".join(sql.pop(name) for name in empty)
        usual |= costs(tools, shape, count // 10, sql, "what is empty")
    return {name: (usual[name], cost) for name, cost in costs(tools, shape, count, sql, only).items()}


def cheapest(first: tuple[Cost, Cost], second: tuple[Cost, Cost]) -> tuple[Cost, Cost]:
    return min(first[0], second[0]), min(first[1], second[1])


def steepness(pair: tuple[Cost, Cost]) -> float:
    return pair[1].seconds / pair[0].seconds


def wide(tools: Tools) -> None:
    for shape, (count, words) in DIMENSIONS.items():
        items = growth(tools, shape)
        steep = "|".join(re.escape(name) for name in items if steepness(items[name]) > GOAL)
        if steep:  # one run of a short command can be far off
            items |= {name: cheapest(items[name], again) for name, again in growth(tools, shape, f"^({steep})$").items()}
        steepest = max(items, key=lambda name: steepness(items[name]))
        slowest = max(items, key=lambda name: items[name][1].seconds)
        largest = max(items, key=lambda name: items[name][1].mebibytes / items[name][0].mebibytes)
        usual, large = items[steepest]
        row(f"{count:,} {words}: steepest, {steepest}", ms(large.seconds), f"a tenth {ms(usual.seconds)}", steepness(items[steepest]), f"at most {GOAL}x")
        usual, large = items[largest]
        row(f"the same in memory, {largest}", f"{large.mebibytes:.0f} MiB", f"a tenth {usual.mebibytes:.0f} MiB", large.mebibytes / usual.mebibytes, "at most 10x")
        row(f"the slowest, {slowest}", ms(items[slowest][1].seconds))


def main(build: str, shapes: str = "", only: str = "") -> None:
    tools = Tools(Path(build).resolve(), "", "", Path())
    with tempfile.TemporaryDirectory(dir=tools.build) as directory:
        os.chdir(directory)
        for shape in filter(re.compile(shapes).search, DIMENSIONS):
            for name, (usual, large) in growth(tools, shape, only).items():
                figures = f"{usual.seconds:7.3f} {large.seconds:7.3f} s {large.seconds / usual.seconds:6.1f}x {usual.mebibytes:5.0f} {large.mebibytes:5.0f} MiB"
                print(f"{shape:10} {name:22} {figures}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
