"""Times the shell, --watch and tables on a terminal, beside gdb and the sqlite3 shell."""

import os
import pty
import statistics
import subprocess
import termios
import time
from contextlib import contextmanager
from typing import Callable, Iterator

from bench import ROUNDS, Tools, faster, median_time, ms, row, running, timed

PROMPT = b"panalyze> "
END_OF_FRAME = b"\x1b[J"
WATCHED_ROUNDS = 200


class Terminal:
    def __init__(self, descriptor: int) -> None:
        self.descriptor, self.unread = descriptor, b""

    def until(self, text: bytes, keys: str = "") -> float:
        """Types the keys, and returns the seconds until the text appears."""
        start = time.perf_counter()
        os.write(self.descriptor, keys.encode())
        while text not in self.unread:
            self.unread = self.unread[-len(text) :] + os.read(self.descriptor, 1 << 16)
        self.unread = self.unread.partition(text)[2]
        return time.perf_counter() - start


@contextmanager
def terminal(*command: str) -> Iterator[Terminal]:
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (50, 120))
    settings = {**os.environ, "TERM": "xterm", "XDG_STATE_HOME": os.getcwd()}
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=settings, start_new_session=True) as child:
        os.close(theirs)
        try:
            yield Terminal(ours)
        finally:
            child.terminate()
            os.close(ours)


def median_of(measure: Callable[[], float]) -> float:
    return statistics.median(measure() for _ in range(ROUNDS))


def until_shown(text: bytes, *command: str) -> float:
    def once() -> float:
        start = time.perf_counter()
        with terminal(*command) as screen:
            screen.until(text)
            return time.perf_counter() - start

    return median_of(once)


def repeated(prompt: bytes, keys: str, *command: str) -> float:
    with terminal(*command) as screen:
        screen.until(prompt)
        screen.until(prompt, keys)
        return median_of(lambda: screen.until(prompt, keys))


def shell(tools: Tools) -> None:
    panalyze, program = str(tools.build / "panalyze"), str(tools.build / "targets/workload")
    gdb = [tools.gdb18, "-q", "-nx", "-iex", "set pagination off", "-iex", "set debuginfod enabled off", program, "shell.core"]
    with running(program, "1", "64", "20", "quiet") as target:
        timed([str(tools.build / "pcap"), "--pid", str(target.pid), "-o", "shell.core"])
        with terminal(panalyze, "--pid", str(target.pid), "--watch", "0.001", "-q", "stacks") as screen:
            screen.until(END_OF_FRAME)
            each = sum(screen.until(END_OF_FRAME) for _ in range(WATCHED_ROUNDS)) / WATCHED_ROUNDS
        faster("64 threads: a round of `--watch -q stacks`", each, "a fresh panalyze", median_time([panalyze, "--pid", str(target.pid), "-q", "stacks"]))
    faster("64 threads: the shell's first prompt", until_shown(PROMPT, panalyze, "shell.core", "-i"), "gdb", until_shown(b"(gdb) ", *gdb), "10x")
    ours = repeated(PROMPT, ".backtrace\n", panalyze, "shell.core", "-i")
    faster("64 threads: every backtrace again, in the shell", ours, "gdb", repeated(b"(gdb) ", "thread apply all bt\n", *gdb), "10x")

    sql = "select thread, depth, function, file, line from frames, (select 1 from threads); select 'the' || 'end'"
    timed([panalyze, "shell.core", "--db", "shell.db"])
    peer = until_shown(b"theend", "sqlite3", "-column", "-header", "shell.db", sql)
    faster("about 100,000 rows as a table, to a terminal", until_shown(b"theend", panalyze, "shell.core", sql), "sqlite3 -column", peer)
    row("the same, piped", ms(median_time([panalyze, "shell.core", sql])))
