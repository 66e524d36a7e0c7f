#!/usr/bin/env python3
"""compare_epiphany.py IMAGE SNAPSHOT: compares a snapshot with the recorded chip's true answers.

Prints how many registers, frames and values agree, and each one that does not.
"""
import csv
import json
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any, Iterator

Core = tuple[int, int]
Row = dict[str, Any]
image, snapshot = Path(sys.argv[1]), sys.argv[2]
counts: Counter[str] = Counter()


def rows_by_core(table: str) -> dict[Core, list[Row]]:
    sql = f'select c.mesh_row, c.mesh_col, t.* from epiphany_cores c join {table} t using (thread)'
    cores: dict[Core, list[Row]] = {}
    for row in json.loads(subprocess.check_output(['panalyze', snapshot, '--format', 'json', sql])):
        cores.setdefault((row['mesh_row'], row['mesh_col']), []).append(row)
    return cores


def check(kind: str, what: object, ours: object, truth: object) -> None:
    counts[kind] += ours == truth
    if ours != truth:
        print(f'{what}: {ours}, not {truth}')


def compare_registers() -> None:
    registers = rows_by_core('registers')
    for row, column, *words in list(csv.reader((image / 'regs.tsv').open(), 'excel-tab'))[1:]:
        ours = registers[int(row), int(column)]
        for register, word in zip(ours, words, strict=True):
            check('registers', (row, column, register['name']), int(register['value'], 0), int(word, 16))


def compare_frames() -> None:
    frames, cores = rows_by_core('frames'), rows_by_core('epiphany_cores')
    for core in json.loads((image / 'truth.json').read_text()):
        place = core['row'], core['col']
        ours, = cores[place]
        check('cores', place,
              (ours['coreid'], ours['program'] and Path(ours['program']).name, ours['halted'], not ours['idle'],
               ours['exception']),
              (core['coreid'], core['elf'], core['halted_before'], core['active'],
               {0: None, 13: 'unaligned access'}[core['excause']]))
        for frame, true in zip(frames.get(place, []), core['frames'], strict=True):
            check('frames', place, [frame[key] for key in ('pc', 'function', 'line', 'sp', 'broken')],
                  [true[key] for key in ('pc', 'function', 'line', 'sp')] + [None])


def gdb_values() -> Iterator[tuple[Core, int | None, str, str]]:
    """A global has no depth. A faulted core's frames come from IRET, so they lack the handler."""
    core, depth, first = (0, 0), 0, 0
    threads: dict[str, Core] = {}
    for name, lost in ('gdb.txt', 2), ('gdb-from-iret.txt', None):
        for line in (image / name).read_text().splitlines():
            if found := re.match(r'. (\d+) +Thread \d+\.(\d)(\d\d)', line):
                threads[found[1]] = int(found[2]) - 1, int(found[3]) - 1
            elif found := re.match(r'== thread (\d+)', line):
                core = threads[found[1]]
            elif found := re.match(r'== core (\d),(\d)', line):
                core, first = (int(found[1]), int(found[2])), 1
            elif found := re.match(r'(\w+) =(.*)', line):
                yield core, None, found[1], found[2]
            elif core[1] == lost:
                continue
            elif found := re.match(r'#(\d+) .*\((.*)\)', line):
                depth = first + int(found[1])
                for variable, value in re.findall(r'(\w+)=(?:\w+@entry=)?([^,]+)', found[2]):
                    yield core, depth, variable, value
            elif found := re.match(r' {8}(\w+) = (.*)', line):
                yield core, depth, found[1], found[2]


def parts(value: object) -> list[object]:
    text = re.sub(r'\(.*\)|<\w+\+?\d*>|"?\w+"?( =|:)|\\000', '', str(value))
    text = re.sub(r'(\d+) <repeats (\d+) times>', lambda run: ','.join([run[1]] * int(run[2])), text)
    return [int(part, 0) if re.fullmatch(r'0x\w+|\d+', part) else part for part in re.findall(r'[\w.]+', text)]


def compare_values() -> None:
    variables, globals_ = rows_by_core('variables'), rows_by_core('globals')
    for core, depth, name, value in gdb_values():
        ours, = (row for row in (globals_ if depth is None else variables)[core]
                 if row['name'] == name and row.get('depth') == depth)
        # It is not yet assigned, and lies in r0, which the callees have overwritten.
        if name == 'total' and core[0] == 2:
            value = '<optimized out>'
        check('values', (core, depth, name), parts(ours['value']) if ours['status'] == 'ok' else ours['status'],
              'optimized-out' if value == '<optimized out>' else parts(value))


compare_registers()
compare_frames()
compare_values()
print(', '.join(f'{count} {kind}' for kind, count in counts.items()))
