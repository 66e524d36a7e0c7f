"""Writes seeds for mi.c from the answers of the stand-in for gdb-oneapi."""
import os
import re
import subprocess
import sys
from pathlib import Path

STAND_INS = Path(__file__).parents[2] / 'support' / 'intel'
sys.path.append(str(STAND_INS))
from intel_scene import LOCAL_IDS, Scene  # noqa: E402

COMMANDS = ['-list-features', '-gdb-set print repeats',
            '-interpreter-exec | gdbserver-ze --multi --once -', '-target-attach', '-device-info',
            '-thread-info', '-file-list-shared-libraries', '-data-list-register-names --thread 1',
            '-data-list-register-values --thread 1 r', '-target-detach i1']


def write_seed(build: str, way: str, with_image: bool) -> None:
    Path('ways').write_text(f'{build} faults')
    said = subprocess.run(STAND_INS / 'gdb-oneapi', input='\n'.join(COMMANDS), text=True,
                          env={**os.environ, 'GDB_WAY': way, 'INTELGT_AUTO_ATTACH_DISABLE': '1'},
                          stdout=subprocess.PIPE, check=True).stdout
    for command in COMMANDS:
        said = said.replace('\n^' if said[0] != '^' else '^', f'\n{command.split()[0]}^', 1)
    # One thread with two GRFs is enough.
    said = re.sub(r',\{id="2".*', ']', said)
    said = re.sub(r'"r(\d\d+|[2-9])"', '""', said)
    said = re.sub(r'\{number="([2-9]|\d\d|1[01]\d|12[0-7])",value="[^"]*"\},', '', said)
    said += '~"a\\tb\\303\\251\\n"\n'
    scene = Scene(build, [])
    launch = next(data for _, _, start, data in scene.regions if start == LOCAL_IDS % (1 << 48))
    memory = launch + (scene.image if with_image else b'')
    Path(f'corpus/{build}{way}').write_bytes(said.encode() + b'\0' + memory)


write_seed('pvc-O2', '', True)
write_seed('dg2-O0', 'old', False)
