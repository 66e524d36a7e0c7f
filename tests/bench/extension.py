"""Times queries through the SQLite extension, beside panalyze."""

import subprocess

from bench import FRAMES, LOCALS, Tools, median_time, ms, row, running

IN_PYTHON = """
import sqlite3, sys
db = sqlite3.connect(":memory:")
db.text_factory = lambda raw: raw.decode(errors="backslashreplace")
db.enable_load_extension(True)
db.load_extension(sys.argv[1])
db.execute("select panalyze_open('out.core')")
db.execute(sys.argv[2]).fetchall()
"""


def extension(tools: Tools) -> None:
    library = str(tools.build / "panalyze.so")
    for threads in 4, 1000:
        with running(tools.workload, "16", str(threads), "21", "quiet") as target:
            subprocess.run(tools.pcap(target.pid), check=True, capture_output=True)
        for work, sql in ("frames", FRAMES), ("locals", LOCALS), ("findings", "select * from findings"):
            own = median_time(tools.panalyze("--format", "csv", "out.core", sql))
            for host, command in (
                ("sqlite3", ["sqlite3", "-csv", ":memory:", f".load {library}", "select panalyze_open('out.core')", sql]),
                ("Python", ["/usr/bin/python3", "-c", IN_PYTHON, library, sql]),
            ):
                ours = median_time(command)
                row(f"{work} of {threads:,} threads, in {host}", ms(ours), f"panalyze {ms(own)}", ours / own)
