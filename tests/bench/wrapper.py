"""Times programs under `pcap --`, beside the same programs bare."""

import statistics
import subprocess
import time
from pathlib import Path

from bench import HERE, MIB, ROUNDS, Tools, median_time, ms, row
from jobs import LAUNCHERS

EVENTS = (
    ("start and end a thread", ["threads=20000"], 20000),
    ("handle a signal", ["handler=count:10", "raise=100000"], 100000),
    ("survive a fault", ["mend=100000"], 100000),
)


def microseconds(seconds: float) -> str:
    return f"{seconds * 1e6:,.2f} µs"


def round_trip(command: list[str]) -> float:
    return statistics.median(float(subprocess.check_output(command)) for _ in range(ROUNDS))


def failing_time(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=False, capture_output=True)
    return time.perf_counter() - start


def wrapper(tools: Tools) -> None:
    wrap = [str(tools.build / "pcap"), "-o", "out.core", "--"]
    failing = str(tools.build / "targets/failing")
    ours, bare = median_time([*wrap, failing]), median_time([failing])
    row("wrapped: start and end", ms(ours), f"bare {ms(bare)}", ours / bare)
    for work, steps, count in EVENTS:
        ours, bare = (median_time([*prefix, failing, *steps]) / count for prefix in (wrap, []))
        row(f"wrapped: {work}", microseconds(ours), f"bare {microseconds(bare)}", ours / bare)
    for library, launcher in LAUNCHERS.items():
        subprocess.run([f"mpicc.{library}", "-O2", "-o", "ping_pong", str(HERE.parent / "targets/ping_pong.c")], check=True)
        for size, rounds in (8, 200000), (MIB, 1000):
            ours, bare = (round_trip([*launcher, "-n", "2", *prefix, "./ping_pong", str(size), str(rounds)]) for prefix in (wrap, []))
            row(f"wrapped: {library} ping-pong, {size:,} bytes", microseconds(ours), f"bare {microseconds(bare)}", ours / bare)
        crash = [str(tools.build / f"targets/ranks.{library}"), "crash", "5"]
        ours, bare = (failing_time([*launcher, "-n", "64", *prefix, *crash]) for prefix in (wrap, []))
        files = list(Path().glob("out.*"))
        row(f"wrapped: {library}, one of 64 ranks crashes, leaving {len(files)} files", ms(ours), f"bare {ms(bare)}", ours / bare)
        for path in files:
            path.unlink()
