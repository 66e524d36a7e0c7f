#!/usr/bin/env python3
"""Stands in for Adapteva's e-server, over a chip that holds a recorded image.

It prints `port N` and `ready`. When its input ends it prints `ok`, or else each thing that would
have harmed a real server or chip. It acts as a server that was started before the programs were
loaded. These files in the working directory are current before it waits for a client:

  e-server.cores       H halted or - not, then A active or i idle; rows are separated by /
  e-server.counts      lines of NAME NUMBER: requests, bytes (read by `m`), connections, connected
  e-server.complaints  the harm so far, but for the state that the cores are left in

A fault strikes request N, counted from 1 over all connections, or with N+ each from then on:

  drop, die     close the connection without running it; `die` never listens again
  hang          ignore it and all else until the client leaves
  nak, error    answer - or E01 without running it
  checksum      damage the reply; with N+ its resends too
  short         send the first half of the reply, with a good checksum
  notification  send a %Stop before the ack
"""
import argparse
import os
import re
import sys
from pathlib import Path

sys.dont_write_bytecode = True

from e_stand_in.chip import IMAGE_SIZE, WORD, Chip
from e_stand_in.requests import FEATURES, Responder, Settings
from e_stand_in.server import FAULT_KINDS, Fault, Network, Server

# A client that has just ended may still have requests, and its disconnect, on the way.
SETTLE_SECONDS = 5


def numbers(text: str) -> list[int]:
    return [int(part, 0) for part in re.split('[,=]', text)]


def milliseconds(text: str) -> float:
    return float(text) / 1000


def fault(text: str) -> Fault:
    kind, request = text.split('@')
    if kind not in FAULT_KINDS:
        raise ValueError(kind)
    return Fault(kind, int(request.removesuffix('+')), request.endswith('+'))


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add('--image', type=Path, required=True, metavar='DIR')
    add('--release', choices=FEATURES, default=Settings.release)
    add('--size', type=int, choices=(IMAGE_SIZE, 2 * IMAGE_SIZE), default=IMAGE_SIZE)
    for flag in ('--multiprocess', '--broken-hal', '--no-halted', '--allow-running-reads'):
        add(flag, action='store_true')
    add('--delay', type=milliseconds, default=0, metavar='MS', help='added to a round trip')
    add('--slow', type=milliseconds, default=0, metavar='MS', help='spent on each request')
    add('--workgroup', type=numbers, action='append', default=[], metavar='R,C,ROWS,COLS')
    add('--stubborn', type=numbers, action='append', default=[], metavar='R,C', help='never halts')
    add('--set', action='append', default=[], metavar='R,C,REGISTER=VALUE',
        help='named as in regs.tsv; debugstatus=1 starts the core halted')
    add('--poke', type=numbers, action='append', default=[], metavar='ADDRESS=WORD')
    add('--fault', type=fault, action='append', default=[], metavar='KIND@N[+]')
    return parser.parse_args()


def prepare(chip: Chip, options: argparse.Namespace) -> None:
    names = (options.image / 'regs.tsv').read_text().partition('\n')[0].split()[2:]

    chip.load(options.image)
    for place in options.stubborn:
        chip.core(*place).stubborn = True
    for core in chip.cores:
        core.set_halted(core.halted and not options.no_halted)
    for setting in options.set:
        row, col, name, value = re.split('[,=]', setting)
        chip.core(int(row), int(col)).registers[names.index(name.lower())] = int(value, 0)
    for address, word in options.poke:
        chip.store(address, WORD.pack(word))
    chip.start_watching()


class Reports:
    """No text ever gets shorter, so one write replaces it and a reader never finds it empty."""

    def __init__(self) -> None:
        self.files = [open(f'e-server.{name}', 'wb', buffering=0)
                      for name in ('cores', 'counts', 'complaints')]
        self.written: dict[int, str] = {}

    def update(self, server: Server) -> None:
        chip = server.responder.chip
        counts = (f'requests {server.requests}\nbytes {server.responder.bytes_read}\n'
                  f'connections {server.connections}\n'
                  f'connected {int(not server.without_client.is_set())}\n')
        complaints = ''.join(f'{complaint}\n' for complaint in chip.complaints)
        for file, text in zip(self.files, (f'{chip.state()}\n', counts, complaints)):
            if self.written.get(file.fileno()) != text:
                os.pwrite(file.fileno(), text.encode(), 0)
                self.written[file.fileno()] = text


def main() -> int:
    options = parse_options()
    chip, reports = Chip(options.size, options.allow_running_reads), Reports()
    responder = Responder(chip, Settings(options.release, options.multiprocess, options.broken_hal))
    server = Server(responder, Network(options.delay, options.slow, options.fault), reports.update)

    prepare(chip, options)
    for place in options.workgroup:
        responder.processes.make_workgroup(*place)
    reports.update(server)
    server.start()
    print(f'port {server.port}\nready', flush=True)
    sys.stdin.read()
    settled = server.without_client.wait(SETTLE_SECONDS)
    harm = chip.harm() + ['a client is still connected'] * (not settled)
    print('\n'.join(harm) or 'ok')
    return bool(harm)


if __name__ == '__main__':
    sys.exit(main())
