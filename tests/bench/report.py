"""Times --html on large inputs, beside the summary, and how long Chromium takes to load each page."""

import lzma
import os
import re
import statistics
import subprocess
import sys
from pathlib import Path

from bench import HERE, SHARED, Tools, median_time, ms, row, running, timed
from jobs import capture_once, job
from merging import NODE_RANKS, simulate

RANKS = 1000
# From the request to the end of the first layout, without the browser's own start.
LOADER = """<body><script>
const start = performance.now(), frame = document.createElement("iframe");
Object.assign(frame, { src: "out.html", width: 1200, height: 900, onload() {
    frame.contentDocument.body.offsetHeight;
    document.title = performance.now() - start;
} });
document.body.append(frame);
</script>"""


def load_seconds() -> float:
    Path("loader.html").write_text(LOADER)
    command = [
        *"chromium --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking".split(),
        *"--disable-component-update --disable-sync --allow-file-access-from-files --user-data-dir=profile".split(),
        *([] if os.geteuid() else ["--no-sandbox"]),
        *("--dump-dom", Path("loader.html").resolve().as_uri()),
    ]
    pages = [subprocess.run(command, check=True, capture_output=True, text=True).stdout for _ in range(3)]
    return statistics.median(float(re.findall(r"<title>([\d.]+)", page)[0]) for page in pages) / 1000


def measure(tools: Tools, work: str, path: str) -> None:
    seconds = median_time(tools.panalyze(path, "--html", "out.html"))
    ours = f"{ms(seconds)}; {Path('out.html').stat().st_size / 1000:,.0f} kB; {ms(load_seconds())}"
    row(f"`--html` of {work}: time; size; Chromium's load", ours, f"the summary {ms(median_time(tools.panalyze(path)))}", goal="under 5 MB")


def snapshot(tools: Tools, path: str, *command: str) -> None:
    with running(*command) as target:
        timed([str(tools.build / "pcap"), "--pid", str(target.pid), "--stacks-only", "-o", path])


def report(tools: Tools) -> None:
    targets = tools.build / "targets"
    full = SHARED / "nvidia/synthetic-full-h100-G-r580.nvcudmp.xz"
    if full.exists():
        Path("gpu.dump").write_bytes(lzma.decompress(full.read_bytes()))
        measure(tools, "a full H100", "gpu.dump")
    write = [sys.executable, str(HERE.parent / "support/cuda_dump.py"), "gpu.dump", str(HERE.parent / "data/nvidia/kinds-G.cubin")]
    subprocess.run([*write, "--depth", "3", "--warps", "8448"], check=True)
    measure(tools, "one with lanes at 512 instructions", "gpu.dump")

    with job(tools, "openmpi", NODE_RANKS, range(5, 6)) as launcher:
        capture_once(tools, launcher)
    timed(tools.panalyze("job", "--db", "node.db"))
    simulate("node.db", "nodes", range(RANKS // NODE_RANKS))
    measure(tools, "1,000 MPI ranks in ten databases", "nodes")

    os.mkdir("deadlocks")
    for rank in range(RANKS):
        snapshot(tools, f"deadlocks/{rank}.core", "env", f"PMI_RANK={rank}", f"PMI_SIZE={RANKS}", str(targets / "omp_deadlock.gcc-O2"))
    measure(tools, "1,000 cores, each a deadlocked rank", "deadlocks")

    snapshot(tools, "tasks.core", str(targets / "omp_busy.gcc-O2"), "chain", "100000")
    measure(tools, "100,000 tasks", "tasks.core")
    snapshot(tools, "deep.core", tools.workload, "1", "2", "100000", "quiet")
    measure(tools, "stacks of 100,000 frames", "deep.core")
    subprocess.run(["cc", "-O2", "-o", "chapel_logs", str(HERE / "chapel_logs.c")], check=True)
    subprocess.run(["./chapel_logs", "run", "1000", "100000", "8", "50"], check=True)
    measure(tools, "100 MB of logs from 1,000 locales", "run")
