"""examples.py PID PAGE...: runs the commands that manual pages show, among files with the names they use.

Those of the cookbook and the debuggers' page must also print rows.
"""

import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Iterator

MUST_ANSWER = ("cookbook.md", "debuggers.md")
ON_A_GPU = ("cuda-gdb", "gdb-oneapi")
# Usage lines, and what needs a terminal, a chip or a launcher. Other tests run those.
NOT_HERE = re.compile(r"\[[-A-Z]|\b(PID|INPUT|COMMAND)\b|--epiphany|--job\b|--job-name|--watch| -i\b|\$!")
ONLY_WRITES = re.compile(r"^(pcap|mkdir) |--(html|db|dot|extract) ")


def commands(page: str) -> Iterator[str]:
    """An indented command goes on until its quotes are closed. Part of an SQL file or a shell's input is none."""
    command = ""
    for line in re.sub(r"^ {4}(-- |\.[a-z]+$)(?:.*\n)+?(?=\n)", "", page, flags=re.MULTILINE).splitlines():
        if command or re.match(r" {4}(\$ )?(pcap|panalyze|mkdir|sqlite3 \S+\.db|select) ", line):
            command += line.strip().removeprefix("$ ") + "\n"
            if command.count('"') % 2 == 0 and not command.endswith("\\\n"):
                yield f"panalyze snap.core {shlex.quote(command)}" if command.startswith("select") else command
                command = ""


def cells(page: str) -> Iterator[str]:
    """The right-hand cells of the tables that translate debuggers' commands."""
    for section in page.split("\n## "):
        core = "gpu.core" if section.startswith(ON_A_GPU) else "snap.core"
        for query in re.findall(r"\| `((?:select|-q) [^`]*)` \|$", section, re.MULTILINE):
            yield f"panalyze {core} {query if query.startswith('-q') else shlex.quote(query)}"


def failure_of(command: str, must_answer: bool) -> str:
    done = subprocess.run(["bash", "-c", command], capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if done.returncode:
        return done.stderr or f"status {done.returncode}"
    return "no rows" if must_answer and not ONLY_WRITES.search(command) and done.stdout.count("\n") < 3 else ""


def main() -> None:
    count, failures = 0, ""
    for path in map(Path, sys.argv[2:]):
        page = path.read_text()
        for command in [*commands(page), *(cells(page) if path.name == "debuggers.md" else ())]:
            if NOT_HERE.search(command):
                continue
            must_answer = path.name in MUST_ANSWER and "chip.core" not in command
            if failure := failure_of(re.sub(r"(?<=--pid )1234\b", sys.argv[1], command), must_answer):
                failures += f"{path.name}: {command}: {failure}\n"
            count += 1
    print(count)
    sys.exit(failures or None)


if __name__ == "__main__":
    main()
