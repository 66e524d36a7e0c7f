"""Uses the extension from Python, as a program would. guest.py CHECK ARGUMENT...: prints ok."""

import ctypes
import locale
import os
import resource
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

ALL = "select * from findings; select * from frames; select * from waits; select * from tasks; select * from variables"


def connect(*words: str, path: str = ":memory:") -> sqlite3.Connection:
    db = sqlite3.connect(path, uri=True)
    db.text_factory = lambda raw: raw.decode(errors="backslashreplace")
    db.enable_load_extension(True)
    db.load_extension("panalyze")
    if words:
        reopen(db, *words)
    return db


def reopen(db: sqlite3.Connection, *words: str) -> None:
    db.execute(f"select panalyze_open({','.join('?' * len(words))})", words).fetchall()


def rows(db: sqlite3.Connection, script: str = ALL) -> list[Any]:
    return [row for sql in script.split(";") for row in db.execute(sql)]


def refusal(db: sqlite3.Connection, sql: str) -> str:
    try:
        rows(db, sql)
    except sqlite3.Error as error:
        return str(error)
    raise AssertionError(f"no error from {sql}")


def threads(*cores: str) -> None:
    """The threads go first, so that they meet whatever is set up on first use."""

    def work(core: str) -> list[Any]:
        db = connect(core)
        try:
            return rows(db)
        finally:
            db.close()

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(work, cores * 4))
    assert together == [work(core) for core in cores] * 4
    assert together[0] != together[1]


def replacing(first: str, second: str) -> None:
    db, other = connect(first), connect(second)
    expected = rows(db), rows(other)
    reading = db.execute("select * from frames")
    assert "still reading" in refusal(db, f"select panalyze_open('{second}')")
    reading.close()
    assert "still reading" in refusal(db, "select panalyze_open(path) from snapshots")
    for core, wanted in zip((first, second) * 2, expected * 2):
        reopen(db, core)
        assert rows(db) == wanted
    db.load_extension("panalyze")
    other.close()
    assert rows(db) == expected[1]
    assert "missing" in refusal(db, "select panalyze_open('missing')")
    assert "no input is open" in refusal(db, "select * from frames")


def state() -> tuple[Any, ...]:
    status = Path("/proc/self/status").read_text().splitlines()
    return (
        [line for line in status if line.startswith(("SigBlk", "SigIgn", "SigCgt", "Threads", "Umask"))],
        resource.getrlimit(resource.RLIMIT_NOFILE),
        locale.setlocale(locale.LC_ALL),
        locale.localeconv(),
        os.listdir("/proc/self/fd"),
        [line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines() if os.getcwd() in line],
    )


def untouched(*inputs: str) -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (200, 300))
    locale.setlocale(locale.LC_ALL, "de_DE")
    before = state()
    db = connect(*inputs)
    assert rows(db, "select eval('1.5 * 3', 1)") == [(4.5,)]
    assert '"0.5ü"' in refusal(db, "select panalyze_query('tree', '\"0.5ü\"')")
    assert rows(db, ALL + "; select panalyze_query(), panalyze_notices()")
    assert state()[:4] == before[:4]
    db.close()
    assert state() == before


def freeing(*inputs: str) -> None:
    class Usage(ctypes.Structure):
        _fields_ = [("counts", ctypes.c_size_t * 10)]

    usage = ctypes.CDLL(None).mallinfo2
    usage.restype = Usage

    def in_use(rounds: int) -> int:
        for _ in range(rounds):
            db = connect(*inputs)
            rows(db, ALL + "; select panalyze_query()")
            db.close()
        counts = usage().counts
        return int(counts[4] + counts[7])  # mapped, and taken from the heap

    before = in_use(0)
    assert in_use(2) - before < 1 << 20


def starved(core: str) -> None:
    db = connect(core)
    size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (size + (150 << 20), -1))
    for sql in "select read_bytes(0, 256 << 20)", "select * from threads":
        try:
            rows(db, sql)
        except MemoryError:
            continue
        raise AssertionError(f"{sql} had memory")
    assert rows(db, "select 1") == [(1,)]
    db.close()
    assert rows(connect(core), "select kind from findings") == [("deadlock",)]


def beside_own_tables(core: str) -> None:
    with sqlite3.connect("own.db") as own:
        own.executescript(
            "create table threads(a); insert into threads values ('mine'); create table findings(b);"
            f"create view opener as select panalyze_open('{core}'); create view reader as select read_u8(0)"
        )
    before = Path("own.db").read_bytes()
    for path in "own.db", "file:own.db?mode=ro":
        db = connect(path=path)
        assert rows(db, "select * from threads") == [("mine",)]
        reopen(db, core)
        assert rows(db) == rows(connect(core))
        assert rows(db, "select * from main.threads") == [("mine",)]
        assert "deadlock" in rows(db, "select panalyze_query()")[0][0]
        assert "unsafe use" in refusal(db, "select * from opener")
        assert "unsafe use" in refusal(db, "select * from reader")
        db.close()
    assert Path("own.db").read_bytes() == before
    assert "temp.frames has the name" in refusal(connect(), f"create temp table Frames(a); select panalyze_open('{core}')")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
    print("ok")
