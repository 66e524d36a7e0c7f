"""Loads both runtimes, as two wheels would, and rests in a team of each."""

import ctypes
import signal
import sys
import threading

Body = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
arrived = threading.Semaphore(0)


def rest(_: object) -> None:
    arrived.release()
    signal.pause()


def run_team(library: str, size: int) -> None:
    ctypes.CDLL(library).GOMP_parallel(Body(rest), None, size, 0)


for name, team_size in ("libgomp.so.1", 2), ("libomp.so.5", 3):
    threading.Thread(target=run_team, args=(name, team_size), daemon=True).start()
    for _ in range(team_size):
        arrived.acquire()
ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1))  # PR_SET_PTRACER_ANY
print("ready", flush=True)
sys.stdin.read()
