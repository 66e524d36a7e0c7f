"""cuda-gdb's gcore, which here hands out the file "dump". STAND_IN chooses what goes wrong:

fail, empty, cut    the dump, though gcore still succeeds
hang, deaf          it never returns; nor heeds SIGTERM
crash               gdb dies
call                it first calls into the process, as the real attach does
slow                the dump grows until the file "answer" exists

With SIGNAL_AT=STEP:NUMBER it signals the process group $PCAP at that step, as a terminal would.
"""

import argparse
import os
import signal
import time

import gdb

WAY = os.environ.get("STAND_IN", "")


def step(name: str) -> None:
    wanted, _, number = os.environ.get("SIGNAL_AT", "").partition(":")
    if wanted == name:
        del os.environ["SIGNAL_AT"]
        os.killpg(int(os.environ["PCAP"]), int(number))
        time.sleep(0.05)


def misbehave() -> None:
    if WAY == "call":
        gdb.execute("call (void) cudbgApiAttach()")
    if WAY == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if WAY == "deaf":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        time.sleep(1000)
    while WAY == "hang":
        gdb.execute("echo")  # gdb looks for SIGTERM here
        time.sleep(0.01)


def write_dump(path: str) -> None:
    with open("dump", "rb") as source:
        data = source.read()
    data = data[: {"empty": 0, "cut": len(data) // 2}.get(WAY, len(data))]
    with open(f"/proc/{gdb.selected_inferior().pid}/root{path}", "wb", buffering=0) as out:
        out.write(data[:64])
        step("dump")
        out.write(data[64:])
        while WAY == "slow" and not os.path.exists("answer"):
            out.write(b"\0")
            time.sleep(0.01)
    open("dumped", "w").close()


class Gcore(gdb.Command):
    """Usage: gcore [--cuda-flags x,y,z] [--no-cpu] [--cuda-core-file FILE]"""

    def invoke(self, argument: str, from_tty: bool) -> None:
        parser = argparse.ArgumentParser()
        parser.add_argument("--no-cpu", action="store_true", required=True)
        parser.add_argument("--cuda-core-file", required=True)
        parser.add_argument("--cuda-flags", default="")
        options = parser.parse_args(argument.split())
        with open("asked", "w") as log:
            print(os.getuid(), os.environ["TMPDIR"], options.cuda_flags, file=log)
        step("attached")
        misbehave()
        if WAY == "fail":
            gdb.write("warning: Cannot create GPU core dump: no reason\n", gdb.STDERR)
        else:
            write_dump(options.cuda_core_file)


def on_exit(event: gdb.ExitedEvent) -> None:
    if os.path.exists("asked"):
        step("detach")


Gcore("gcore", gdb.COMMAND_FILES)
gdb.events.exited.connect(on_exit)
gdb.events.new_thread.connect(lambda event: step("attaching"))
step("start")
