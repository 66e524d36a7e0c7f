"""The XML that qXfer requests read."""
import random
from collections.abc import Iterable

from .chip import Chip, Core

HEADING = '<?xml version="1.0"?>\n<!DOCTYPE target SYSTEM "{}.dtd">\n'
FEATURES = (HEADING.format('gdb-target') +
            '<target>\n  <architecture>epiphany32</architecture>\n</target>')


def label(core: Core) -> str:
    return f'{core.row:02}{core.col:02}'


def osdata(kind: str, items: Iterable[dict[str, str]]) -> str:
    lines = [f'<osdata type="{kind}">']
    for item in items:
        columns = (f'    <column name="{name}">{value}</column>' for name, value in item.items())
        lines += ['  <item>', *columns, '  </item>']
    return HEADING.format('osdata') + '\n'.join([*lines, '</osdata>'])


def types() -> str:
    subjects = {'processes': 'all processes', 'load': 'load on all cores',
                'traffic': 'all cmesh traffic'}
    return osdata('types', ({'Type': kind, 'Description': f'Listing of {subject}',
                             'Title': kind.title()} for kind, subject in subjects.items()))


def processes(cores_by_pid: dict[int, list[Core]]) -> str:
    return osdata('processes', ({'pid': str(pid), 'user': 'root', 'command': '',
                                 'cores': f'\n      {",".join(map(label, cores))}\n    '}
                                for pid, cores in cores_by_pid.items()))


def made_up_percentage() -> str:
    return f'{random.randrange(100):02}'


def load(chip: Chip) -> str:
    return osdata('load', ({'coreid': label(core), 'load': made_up_percentage()}
                           for core in chip.cores))


def traffic(chip: Chip) -> str:
    def item(core: Core) -> dict[str, str]:
        columns = {'coreid': label(core)}
        for side, at_edge in (('North', core.row == 0), ('South', core.row == chip.size - 1),
                              ('East', core.col == chip.size - 1), ('West', core.col == 0)):
            columns[f'{side} In'] = made_up_percentage()
            columns[f'{side} Out'] = '--' if at_edge else made_up_percentage()
        return columns

    return osdata('traffic', map(item, chip.cores))


def threads(entries: Iterable[tuple[str, Core, str]]) -> str:
    lines = (f'<thread id="{name}" core="{core.row:02x}{core.col:02x}">'
             f'Core: {label(core)}: {state}</thread>\n'
             for name, core, state in entries)
    return f'<threads>\n{"".join(lines)}</threads>'
