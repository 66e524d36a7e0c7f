"""Times queries on made-up Chapel logs, beside the same sum in mawk."""

import shutil
import subprocess
from pathlib import Path

from bench import HERE, MIB, Tools, faster, median_time, ms, peak_mebibytes, row

PLAIN = "select source, destination, sum(bytes) from transfers group by 1, 2"
AWK = r"""
$1 ~ /get:$/ { bytes[$4 "," $3] += $8 * $9; next }
$1 ~ /put:$/ { bytes[$3 "," $4] += $8 * $9; next }
$1 ~ /fork/  { bytes[$3 "," $4] += $8 }
END { for (link in bytes) printf "%s,%.0f\n", link, bytes[link] }
"""
# Locales, kilobytes in all, tags, transfers for each task.
RUNS = {
    "1 GB over 64 locales": (64, 1_000_000, 8, 50),
    "1 MB over 4 locales": (4, 1000, 8, 50),
    "250 MB, mostly tasks": (16, 250_000, 8, 1),
    "250 MB, 512 locales": (512, 250_000, 8, 50),
    "250 MB, 500 tags": (16, 250_000, 500, 50),
}


def lines_of(command: list[str]) -> list[str]:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()


def time_run(tools: Tools, name: str, is_goal: bool) -> None:
    files = sorted(map(str, Path("run").iterdir()))
    size = sum(Path(file).stat().st_size for file in files) / MIB
    mawk = ["mawk", AWK, *files]
    matrix, plain = (tools.panalyze("--format=csv", "run", query) for query in ("-qchapel-matrix", PLAIN))
    links = [line.split(",") for line in lines_of(matrix)[1:]]
    sums = sorted(lines_of(mawk))
    assert sums == sorted(f"{link[0]},{link[1]},{link[6]}" for link in links) == sorted(lines_of(plain)[1:])
    peer = median_time(mawk)
    faster(f"Chapel, {name}: `-q chapel-matrix`", median_time(matrix), "mawk", peer, "5x" if is_goal else "")
    faster("the same by `group by` on `transfers`", median_time(plain), "mawk", peer)
    memory = f"{peak_mebibytes(matrix):.0f} MiB; {peak_mebibytes(plain):.0f} MiB"
    row("peak memory of those two", memory, goal=f"under {size:.0f} MiB" if is_goal else "")
    others = [median_time(tools.panalyze("run", f"-qchapel-{query}")) for query in ("locales", "tags", "lines", "profile", "tasks", "timeline")]
    row("locales, tags, lines, profile, tasks, timeline", "; ".join(map(ms, others)))
    row("the summary", ms(median_time(tools.panalyze("run"))))


def chapel(tools: Tools) -> None:
    subprocess.run(["cc", "-O2", "-o", "chapel_logs", str(HERE / "chapel_logs.c")], check=True)
    for number, (name, shape) in enumerate(RUNS.items()):
        subprocess.run(["./chapel_logs", "run", *map(str, shape)], check=True)
        time_run(tools, name, number == 0)
        shutil.rmtree("run")
