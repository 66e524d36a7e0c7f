#!/usr/bin/env python3
"""Plays the client's side of a recording of the real e-server to the stand-in.

  replay_e_server.py IMAGE TRANSCRIPT

Each byte that comes back, each `true state` and each lost connection must be as recorded. It
prints how many of them it compared. Only noattach is of the image's own instant, and unmasked.
"""
import re
import socket
import sys
from collections import Counter
from collections.abc import Container
from pathlib import Path

sys.dont_write_bytecode = True

from e_stand_in.chip import COREID, IMAGE_SIZE, PC, STATUS, Chip, Core
from e_stand_in.link import checksum
from e_stand_in.requests import Responder, Settings
from e_stand_in.server import LOOPBACK, Network, Server

PATIENCE_SECONDS = 20
ITEM = re.compile(r'[+-]|[$%][^#]*#..')
SPINNING, COUNTING, BUSY_ROWS = 0, 1, range(3)
# What the program changes as it counts: its variables, its stack and its word of results[].
CHANGING_SRAM = {*range(0x200C, 0x2080), *range(0x7F90, 0x7FD0)}
CHANGING_DRAM = {0x8F000000 + 4 * (row * IMAGE_SIZE + COUNTING) + byte
                 for row in BUSY_ROWS for byte in range(4)}
# r58 is there because 2016.11 gives r33 for it.
CHANGING_REGISTERS = {SPINNING: {0, PC}, COUNTING: {*range(8), 11, 13, 15, 17, 33, 58, STATUS, PC}}


def expect(found: object, recorded: object) -> None:
    if found != recorded:
        raise AssertionError(f'recorded {recorded!r}, but found {found!r}')


def blank_out(digits: str, width: int, first: int, changing: Container[int]) -> str:
    return ''.join('?' * width if place in changing else digits[at:at + width]
                   for place, at in enumerate(range(0, len(digits), width), first))


def masked(reply: str, request: str, core: Core | None) -> str:
    """Without what differs from one run of the program to the next."""
    if re.match('qXfer:osdata:read:(load|traffic)', request):
        return re.sub(r'(?<=>)\d\d(?=<)', '??', reply)
    column = core.col if core and core.row in BUSY_ROWS else -1
    if match := re.fullmatch('g|p(.+)', request):
        return blank_out(reply, 8, int(match[1] or '0', 16), CHANGING_REGISTERS.get(column, ()))
    if match := re.fullmatch('m(.+),.+', request):
        changing = CHANGING_DRAM | CHANGING_SRAM if column == COUNTING else CHANGING_DRAM
        return blank_out(reply, 2, int(match[1], 16), changing)
    return reply


class Replay:
    def __init__(self, image: Path, name: str) -> None:
        self.image, self.release = image, name.rpartition('-')[2]
        self.exact = name.startswith('noattach')
        self.chip = Chip(IMAGE_SIZE, allow_running_reads=False)
        self.broken_hal = False
        # A restart leaves the last client open: a server that is killed resumes nothing.
        self.clients: list[socket.socket] = []
        self.request = self.unread = ''
        self.counts: Counter[str] = Counter()

    def restart(self, options: str) -> None:
        settings = Settings(self.release, '--multiprocess' in options, self.broken_hal,
                            '--check-hw-address' in options, '--dont-halt-on-attach' in options)
        self.server = Server(Responder(self.chip, settings), Network())
        self.server.start()

    def hold_all_at_start(self) -> None:
        held = next(core for core in self.chip.cores if core.halted).registers
        for core in self.chip.cores:
            core.registers = [*held[:COREID], core.registers[COREID], *held[COREID + 1:]]

    def open_client(self) -> socket.socket:
        return socket.create_connection((LOOPBACK, self.server.port), PATIENCE_SECONDS)

    def connect(self) -> None:
        self.clients.append(self.open_client())
        self.clients[-1].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def expect_refusal(self) -> None:
        try:
            self.open_client()
        except ConnectionRefusedError:
            return
        raise AssertionError('a second client was let in')

    def expect_end(self, exit_status: int | None) -> None:
        """The real server acks the request that kills it; the recordings leave that out."""
        while data := self.clients[-1].recv(4096):
            self.unread += data.decode()
        expect(self.unread, '+' * (exit_status is not None))
        self.unread = ''
        self.clients.pop().close()
        expect(self.server.without_client.wait(PATIENCE_SECONDS), True)
        expect(self.server.exit_status, exit_status)

    def send(self, text: str) -> None:
        if '$' in text:
            self.request = text[text.index('$') + 1:text.index('#')]
        self.clients[-1].sendall(text.encode())

    def next_item(self) -> str:
        while not (match := ITEM.match(self.unread)):
            data = self.clients[-1].recv(4096)
            expect(bool(data), True)
            self.unread += data.decode()
        self.unread = self.unread[match.end():]
        return match[0]

    def compare(self, text: str) -> None:
        for recorded in ITEM.findall(text.replace('\\n', '\n')):
            found = self.next_item()
            self.counts['replies'] += recorded != '+'
            if self.exact or found == recorded:
                expect(found, recorded)
                continue
            core = self.server.responder.selected
            expect((found[0], found[-2:]), (recorded[0], checksum(found[1:-3].encode()).decode()))
            expect(*(masked(item[1:-3], self.request, core) for item in (found, recorded)))

    def follow_comment(self, comment: str) -> None:
        if comment.startswith('e-server ') and 'edge cases' not in comment:
            self.restart(comment)
            self.chip.load(self.image)
        elif comment.startswith('restart:'):
            self.restart(comment)
        elif comment.startswith('next server: e-hal fails'):
            self.broken_hal = True
        elif comment == 'TCP connect':
            self.connect()
        elif comment == 'TCP close by client':
            self.clients[-1].shutdown(socket.SHUT_WR)
            self.expect_end(None)
        elif comment.startswith('second client got'):
            self.expect_refusal()
        elif match := re.search(r'the server hangs up|CONNECTION LOST.*status (-?\d+)', comment):
            self.expect_end(int(match[1]) if match[1] else None)
            self.counts['lost'] += 1
        elif comment.startswith('true state'):
            if 'after loading' in comment:
                self.chip.load(self.image)
            expect(self.chip.state(), comment.rpartition(': ')[2])
            self.counts['states'] += 1

    def follow(self, line: str) -> None:
        mark, _, text = line.partition(' ')
        if mark in ('>', 'w'):
            self.send(text)
        elif mark in ('<', 'r') and not text.startswith('<Timeout'):
            self.compare(text)
        elif mark == '#':
            self.follow_comment(text)


def main(image: str, transcript: str) -> None:
    path = Path(transcript)
    replay = Replay(Path(image), path.stem)

    if path.stem.startswith('gdb'):  # gdb's own log says nothing of its setting
        replay.follow_comment('e-server --multiprocess')
        replay.hold_all_at_start()
        replay.connect()
    for number, line in enumerate(path.read_text().splitlines(), 1):
        try:
            replay.follow(line)
        except (AssertionError, OSError) as error:
            sys.exit(f'{path.name}:{number}: after {replay.request}: {error}')
    print(', '.join(f'{replay.counts[name]} {name}' for name in ('replies', 'states', 'lost')))


if __name__ == '__main__':
    main(*sys.argv[1:])
