"""Puts the Python interpreter, a real optimized program, to sleep in deep and varied C stacks."""

import ctypes
import json
import re
import sys
import threading
import time

PR_SET_PTRACER = 0x59616D61
asleep = threading.Semaphore(0)


def descend(levels: int) -> str:
    if levels == 0:
        asleep.release()
        time.sleep(3600)
    elif levels % 3 == 0:
        sorted([levels - 1], key=descend)
    elif levels % 3 == 1:
        re.sub("a", lambda _: descend(levels - 1), "banana")
    else:
        json.loads("[1, [2]]", parse_int=lambda _: descend(levels - 1))
    return ""


for depth in range(3, 7):
    threading.Thread(target=descend, args=(depth,), daemon=True).start()
    asleep.acquire()
time.sleep(0.1)
ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_long(-1), 0, 0, 0)
print("ready", flush=True)
sys.stdin.read()
