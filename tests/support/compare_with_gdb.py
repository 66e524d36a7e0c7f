"""Run inside gdb, with a core open: compares every frame and variable with panalyze's.

CORE names the file. Prints one line for each difference, then the totals.
"""

import json
import math
import os
import subprocess
from collections import Counter
from typing import Any, Iterator

import gdb

MOST_ELEMENTS = 200
MISSING = ("<optimized-out>", "<not-captured>", "<unsupported>")
totals: Counter[str] = Counter()


def ask(sql: str) -> list[dict[str, Any]]:
    command = ["panalyze", "--format", "json", os.environ["CORE"], "--sql", sql]
    rows: list[dict[str, Any]] = json.loads(subprocess.check_output(command))
    return rows


def report(where: str, theirs: object, ours: object) -> None:
    totals["differ"] += 1
    print(f"differs: {where}: gdb {theirs!r}, panalyze {ours!r}")


def same_scalar(value: gdb.Value, kind: gdb.Type, ours: Any) -> bool:
    if kind.code == gdb.TYPE_CODE_FLT:
        theirs, tolerance = float(value), 1e-7 if kind.sizeof == 4 else 0.0
        both_nan = math.isnan(theirs) and math.isnan(float(ours))
        return both_nan or math.isclose(theirs, float(ours), rel_tol=tolerance, abs_tol=1e-44)
    if kind.code == gdb.TYPE_CODE_ENUM and isinstance(ours, str):
        return bool(str(value).split("::")[-1] == ours)
    if kind.code == gdb.TYPE_CODE_BOOL:
        return bool(value) == bool(ours)
    number = int(ours, 0) if isinstance(ours, str) else int(ours)
    return (int(value) - number) % (1 << 64 if kind.code == gdb.TYPE_CODE_PTR else 1 << 128) == 0


def same_text(value: gdb.Value, kind: gdb.Type, ours: str) -> bool:
    if kind.code == gdb.TYPE_CODE_PTR and ours == hex(int(value)):
        return True
    for index, character in enumerate(ours.split("<")[0]):
        if not character.isascii() or character == "\\":
            return True
        if int(value[index]) != ord(character):
            return False
    return True


def compare_members(where: str, value: gdb.Value, kind: gdb.Type, ours: dict[str, Any]) -> None:
    for field in kind.fields():
        if not field.name:
            compare(where, value[field], ours)
        elif field.name in ours:
            compare(f"{where}.{field.name}", value[field], ours[field.name])


def compare_readable(where: str, value: gdb.Value, ours: Any) -> None:
    kind = value.type.strip_typedefs()
    is_group = kind.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION, gdb.TYPE_CODE_ARRAY)
    is_indirect = kind.code in (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_ARRAY)
    is_text = is_indirect and kind.target().strip_typedefs().unqualified().name == "char"
    if is_group and isinstance(ours, str) and ours[:1] in "[{" and ours and not is_text:
        ours = json.loads(ours)
    if kind.code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF):
        compare(where, value.referenced_value(), ours)
    elif ours is None or ours in MISSING:
        totals["neither" if is_group or value.is_optimized_out else "only gdb"] += 1
    elif kind.code == gdb.TYPE_CODE_ARRAY and "__m256" in str(value.type) and value.address is None:
        totals["not comparable"] += 1  # gdb 18 takes the upper half from the next xmm register
    elif not is_group and value.is_optimized_out:
        totals["only panalyze"] += 1
    elif kind.code == gdb.TYPE_CODE_ARRAY and isinstance(ours, list):
        for index, element in enumerate(ours[:MOST_ELEMENTS]):
            if not str(element).endswith(" more>"):
                compare(f"{where}[{index}]", value[index], element)
    elif is_group and isinstance(ours, dict):
        compare_members(where, value, kind, ours)
    elif (is_group and not is_text) or kind.code == gdb.TYPE_CODE_COMPLEX:
        totals["not comparable"] += 1
    elif same_text(value, kind, ours) if is_text and isinstance(ours, str) else same_scalar(value, kind, ours):
        totals["equal"] += 1
    else:
        report(where, str(value), ours)


def compare(where: str, value: gdb.Value, ours: Any) -> None:
    try:
        compare_readable(where, value, ours)
    except gdb.error:
        totals["neither" if ours is None or ours in MISSING else "only panalyze"] += 1


def symbols_of(frame: gdb.Frame) -> Iterator[gdb.Symbol]:
    try:
        block = frame.block()
    except RuntimeError:
        return
    while block and not block.is_static:
        yield from (s for s in block if s.is_argument or s.is_variable or s.is_constant)
        block = None if block.function else block.superblock


def real_frames() -> Iterator[gdb.Frame]:
    """gdb adds frames for tail calls, and for what was inlined into them."""
    frame, inlined = gdb.newest_frame(), []
    while frame:
        inlined.append(frame)
        if frame.type() != gdb.INLINE_FRAME:
            yield from inlined if frame.type() != gdb.TAILCALL_FRAME else []
            inlined = []
        frame = frame.older()


def compare_frame(frame: gdb.Frame, ours: dict[str, Any], values: dict[tuple[int, int, str], Any]) -> None:
    where = f"thread {ours['tid']} #{ours['depth']} {ours['function']}"
    source = frame.find_sal()
    theirs = (hex(frame.pc()), source.line)
    # gdb sometimes gives a caller the line of a header that was inlined just before the call.
    same_file = source.symtab and os.path.basename(source.symtab.filename) == os.path.basename(ours["file"] or "")
    if theirs[0] != ours["pc"] or (theirs[1] != ours["line"] and ours["depth"] and same_file):
        report(where, theirs, (ours["pc"], ours["line"]))
        return
    totals["frames"] += 1
    seen = set()
    for symbol in symbols_of(frame):
        key = (ours["tid"], ours["depth"], symbol.name)
        if key in values and key not in seen:
            seen.add(key)
            try:
                compare(f"{where} {symbol.name}", frame.read_var(symbol), values[key])
            except gdb.error:
                totals["neither" if values[key] is None else "only panalyze"] += 1


def compare_globals() -> None:
    rows = ask(
        "select min(name) as name, min(value) as value from globals, snapshots where module = executable "
        "and thread is null and address is not null group by name having count(*) = 1"
    )
    for row in rows:
        symbol = gdb.lookup_global_symbol(row["name"]) or gdb.lookup_static_symbol(row["name"])
        if symbol and symbol.is_variable and symbol.symtab.objfile == gdb.objfiles()[0]:
            compare(row["name"], symbol.value(), row["value"])


def main() -> None:
    gdb.execute("set backtrace past-main on")
    variables = ask("select tid, depth, name, value from threads join variables using (thread) where not shadowed")
    values = {(row["tid"], row["depth"], row["name"]): row["value"] for row in variables}
    frames = ask("select tid, depth, frames.pc, function, file, line from threads join frames using (thread)")
    for thread in gdb.selected_inferior().threads():
        thread.switch()
        ours = [row for row in frames if row["tid"] == thread.ptid[1]]
        theirs = list(real_frames())
        if len(ours) != len(theirs):
            report(f"thread {thread.ptid[1]}", [f.name() for f in theirs], [f["function"] for f in ours])
            continue
        for frame, row in zip(theirs, ours):
            compare_frame(frame, row, values)
    compare_globals()
    print("totals:", json.dumps(totals))


main()
