#!/usr/bin/env python3
"""Compares each lane's frames, variables and registers with cuda-gdb's, and counts what agrees.

  compare_with_cuda_gdb.py DUMP EVERY [--record FILE | --recorded FILE]

Takes every EVERY-th lane. Runs $CUDA_GDB, unless its answers have been recorded.
"""
import argparse
import json
import lzma
import math
import os
import re
import subprocess
import sys
from collections import Counter
from typing import Any

REGISTERS = ('R0', 'P1', 'UR4')
PRESERVED = ('R1', 'R2', *(f'R{number}' for number in range(16, 26)))
SETTINGS = ('print frame-arguments none', 'print repeats unlimited', 'print elements 200', 'width 0')
Row = dict[str, Any]


def query(dump: str, sql: str) -> list[Row]:
    return json.loads(subprocess.run(['panalyze', dump, '--format', 'json', sql], check=True,
                                     stdout=subprocess.PIPE).stdout)


def ask_cuda_gdb(dump: str, lanes: list[Row]) -> str:
    script = [f'target cudacore {dump}'] + [f'set {setting}' for setting in SETTINGS]
    for lane in lanes:
        script += [f'cuda sm {lane["unit"]} warp {lane["slot"]} lane {lane["lane"]}', 'frame 0',
                   f'echo @lane {lane["thread"]} {lane["lane"]}\\n',
                   'info registers ' + ' '.join(REGISTERS),
                   'frame apply all info registers ' + ' '.join(PRESERVED),
                   'frame apply all -c info args', 'frame apply all -c info locals', 'echo @end\\n']
    with open('cuda-gdb.commands', 'w') as file:
        file.write('\n'.join(script) + '\n')
    answers = subprocess.run([os.environ['CUDA_GDB'], '-nx', '-batch', '-x', 'cuda-gdb.commands'],
                             check=True, stdout=subprocess.PIPE, text=True).stdout
    return ''.join(re.findall(r'^@lane.*?^@end\n', answers, re.S | re.M))


def parts(value: object) -> list[str]:
    """The numbers and enumerators in either tool's spelling of a value."""
    text = re.sub(r""" '(\\.|[^'])+'|"?\w+"?( =|:)|"<\d+ more>"|(?<=nan)\(\w+\)|\.\.\.""", '', str(value))
    return re.findall(r'[-+\w.]+', text.replace('true', '1').replace('false', '0'))


def same_part(ours: str, theirs: str) -> bool:
    if 'nan' in theirs or ours == theirs:
        return ours == theirs.lstrip('-') or ours == theirs
    if theirs.startswith('0x'):
        return int(ours, 0) % 2 ** 64 == int(theirs, 0)
    return bool(re.search('[.e]', ours)) and math.isclose(float(ours), float(theirs), rel_tol=1e-6)


def compare_value(ours: Row | None, theirs: str, unwound: list[int]) -> str:
    if not ours:
        return 'DIFFERS'
    # cuda-gdb gives up on a value that lies in two registers at once; we, on a frame not yet set up.
    if theirs.startswith('<') or ours['status'] != 'ok':
        return ('only ours' if ours['status'] == 'ok' else 'absent' if theirs.startswith('<')
                else 'only theirs')
    mine, other = parts(ours['value']), parts(theirs)
    if len(mine) == len(other) and all(map(same_part, mine, other)):
        return 'values'
    # It takes a pair of registers from the innermost frame, against its own `info registers`.
    is_pair = ours['depth'] and ours['space'] == 'register' and re.fullmatch(r'-?\w+', mine[0])
    halves = divmod(int(mine[0], 0) % 2 ** 64, 2 ** 32) if is_pair else (-1,)
    return 'pairs' if all(half in unwound for half in halves) else 'DIFFERS'


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument('dump')
    parser.add_argument('every', type=int)
    parser.add_argument('--record')
    parser.add_argument('--recorded')
    options = parser.parse_args()
    dump = options.dump
    lanes = query(dump, 'select thread, lane, unit, slot from threads join lanes using (thread)')
    answers = (lzma.open(options.recorded, 'rt').read() if options.recorded
               else ask_cuda_gdb(dump, lanes[::options.every]))
    if options.record:
        with lzma.open(options.record, 'wt') as file:
            file.write(answers)
    frames = {(row['thread'], row['lane'], row['depth']): row
              for row in query(dump, 'select * from frames')}
    variables = {(row['thread'], row['lane'], row['depth'], row['name']): row
                 for row in query(dump, 'select * from variables')}
    registers = {(row['thread'], row['lane'], row['name'].upper()): int(row['value'], 0)
                 for row in query(dump, 'select thread, lane, name, value from registers')}
    preserved = {(row['thread'], row['lane'], row['depth']): row for row in query(
        dump, 'select thread, lane, depth, ' + ', '.join(
            f"eval('${name}', thread, depth, lane) as {name}" for name in PRESERVED) + ' from frames')}
    unwound: dict[int, list[int]] = {}
    counts: Counter[str] = Counter()
    thread = lane = depth = 0

    for line in answers.splitlines():
        ours: object = None
        if found := re.fullmatch(r'@lane (\d+) (\d+)', line):
            thread, lane = map(int, found.groups())
            verdict, unwound = 'lanes', {}
        elif (found := re.match(r'(R\d+) +(0x\w+)', line)) and found[1] in PRESERVED:
            ours = preserved[thread, lane, depth][found[1]]
            unwound.setdefault(depth, []).append(int(found[2], 0))
            verdict = 'registers' if ours == int(found[2], 0) else 'DIFFERS'
        elif found := re.match(r'(U?[RP]\d+) +(0x\w+)', line):
            ours = registers.get((thread, None if line[0] == 'U' else lane, found[1]))
            verdict = 'registers' if ours == int(found[2], 0) else 'DIFFERS'
        elif found := re.match(r'#(\d+) +(?:0x\w+ in )?(\w+).* at .*:(\d+)$', line):
            depth = int(found[1])
            ours = frame = frames.get((thread, lane, depth), {})
            verdict = ('frames' if (frame.get('function'), frame.get('line')) == (found[2], int(found[3]))
                       else 'DIFFERS')
        elif found := re.fullmatch(r'(\w+) = (.*)', line):
            ours = variable = variables.get((thread, lane, depth, found[1]))
            verdict = compare_value(variable, found[2], unwound[depth])
        else:
            continue
        # Below an inlined call in a recursion, it gives two frames one stack pointer.
        if verdict == 'DIFFERS' and depth > 3 and unwound[depth][0] == unwound[depth - 1][0]:
            verdict = 'in frames that cuda-gdb loses'
        counts[verdict] += 1
        if verdict == 'DIFFERS':
            print(f'thread {thread}, lane {lane}, depth {depth}: {line}\n  ours: {ours}', file=sys.stderr)
    print(', '.join(f'{count} {what}' for what, count in sorted(counts.items())))
    sys.exit('DIFFERS' in counts)


main()
