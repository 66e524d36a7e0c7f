"""Changes one flag's mask in the table of a core's libomp, as a future release might."""

import struct
import sys
from pathlib import Path

path = Path(sys.argv[1])
masks = [1 << 22, 1 << 23, 1 << 24]
changed = [1 << 22, 1 << 23, 1 << 25]
core = before = path.read_bytes()
for order in 1, -1:
    core = core.replace(struct.pack("<3Q", *masks[::order]), struct.pack("<3Q", *changed[::order]))
assert core != before
path.write_bytes(core)
