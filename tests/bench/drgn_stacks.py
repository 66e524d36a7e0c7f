"""Prints every stack of a core with drgn, with functions and lines."""

import sys

import drgn

program = drgn.Program()
program.set_core_dump(sys.argv[1])
try:
    program.load_default_debug_info()
except drgn.MissingDebugInfoError:
    pass
for thread in program.threads():
    print(thread.stack_trace())
