"""What e-server answers to each request, and which requests kill it."""
import re
from collections.abc import Callable
from dataclasses import dataclass

from . import documents
from .chip import CORE_SPACE, FIRST_COL, FIRST_ROW, REGISTER_OFFSETS, WORD, Chip, Core
from .processes import Processes, Refusal, stop_signal, thread_id

PACKET_SIZE = 0x351
LONGEST_READ, OVERFLOWING_READ = (PACKET_SIZE - 1) // 2, 1 << 30
FEATURES = {
    '2016.3': 'qXfer:osdata:read+',
    '2016.11': 'qXfer:osdata:read+;qXfer:threads:read+;swbreak+;QNonStop+;multiprocess+',
    '2019.1': 'qXfer:features:read+;qXfer:osdata:read+;qXfer:threads:read+;'
              'qXfer:exec-file:read+;swbreak+;QNonStop+;multiprocess+'}
MISREAD_IN_2016, MISREAD_BY = range(50, 63), 25
DISTURBING = re.compile(r'[?DkRGMF]|[Zz]0|vAttach|vRun|qRcmd')
NEEDS_A_THREAD = re.compile(r'[?gGHmpPTXv]|qC$')
HEX = '([0-9a-fA-F]+)'
SEGFAULT, EXIT_FAILURE = -11, 1

Replies = list[str]


class Crash(Exception):
    def __init__(self, reason: str, status: int = SEGFAULT) -> None:
        super().__init__(reason)
        self.status = status


@dataclass
class Settings:
    release: str = '2016.11'
    multiprocess: bool = False
    broken_hal: bool = False
    check_hw_address: bool = False
    dont_halt_on_attach: bool = False


class Responder:
    def __init__(self, chip: Chip, settings: Settings) -> None:
        self.chip, self.settings = chip, settings
        self.processes = Processes(chip, settings.multiprocess)
        self.selected: Core | None = None  # outlives a connection, as does `extended`
        self.extended = self.non_stop = self.may_notify = self.hanging_up = False
        self.unreported: set[Core] = set()  # their next stop is news to the client
        self.transfers: dict[str, str] = {}
        self.bytes_read = 0
        handlers: dict[str, Callable[..., Replies]] = {
            f'm{HEX},{HEX}.*': self.read_memory,
            f'Hgp{HEX}\\.(-1|[0-9a-fA-F]+)': self.select,
            f'p{HEX}': self.read_register,
            f'P{HEX}=([0-9a-fA-F]{{8}})': self.write_register,
            'g.*': self.read_registers,
            f'X{HEX},{HEX}:(.*)': self.write_memory,
            'Hg(.*)': self.select_without_pid,
            f'Tp{HEX}\\.{HEX}': self.is_alive,
            'qSupported.*': lambda: [f'PacketSize={PACKET_SIZE:x};{FEATURES[settings.release]}'],
            f'qXfer:([^:]*):read:([^:]*):{HEX},{HEX}': self.transfer,
            'qC': self.current_thread,
            'qRcmd,((?:[0-9a-f]{2})*)': self.monitor,
            '!': self.extend,
            'QNonStop:([01])': self.set_mode,
            r'\?': self.status,
            f'vAttach;{HEX}': self.attach,
            f'D;?{HEX}?': self.detach,
            'k': self.kill,
            r'vCont\?': lambda: ['vCont;c;C;s;S;t'],
            f'vCont;([ct])(?::p{HEX}\\.(-1|[0-9a-fA-F]+))?': self.continue_or_stop,
            'vCtrlC': self.interrupt,
            'vStopped': self.next_stop,
            '((?:[mpPTX]|vCont).*)': self.not_modelled}
        self.handlers = [(re.compile(pattern, re.DOTALL), handler)
                         for pattern, handler in handlers.items()]

    def answer(self, request: str) -> Replies:
        if self.settings.release == '2016.3' and NEEDS_A_THREAD.match(request):
            raise Crash('2016.3 has other threads')
        if DISTURBING.match(request):
            self.chip.complain(f'sent {request[:40]}, which disturbs the chip or the server')
        for pattern, handler in self.handlers:
            if match := pattern.fullmatch(request):
                return handler(*match.groups())
        return ['']

    def between_clients(self) -> None:
        self.non_stop = self.may_notify = self.hanging_up = False
        self.processes.resume(self.processes.attached_cores())

    def not_modelled(self, request: str) -> Replies:
        self.chip.complain(f'sent {request[:40]}, which the stand-in does not model')
        return ['E01']

    def thread(self) -> Core:
        if not self.selected:
            raise Crash('no thread is selected')
        return self.selected

    def first_of(self, cores: list[Core]) -> Core:
        if not cores:
            raise Crash('there is no attached thread to choose')
        return cores[0]

    def select(self, pid_text: str, tid_text: str) -> Replies:
        pid, tid = int(pid_text, 16), int(tid_text, 16)
        if not pid:
            self.selected = next(iter(self.processes.attached_cores()), None)
        elif not tid:
            self.selected = self.first_of(self.processes.cores[pid]
                                          if pid in self.processes.attached else [])
        else:
            self.selected = self.processes.threads.get(tid)
            if not self.selected:
                self.chip.complain(f'selected the unknown thread {tid_text}')
        return ['OK']

    def select_without_pid(self, name: str) -> Replies:
        if name != '-1':
            raise Crash('a thread is not written pPID.TID')
        return self.select('0', name)

    def current_thread(self) -> Replies:
        self.selected = self.selected or self.first_of(self.processes.attached_cores())
        return [f'QC{self.processes.name(self.selected)}']

    def is_alive(self, pid_text: str, tid_text: str) -> Replies:
        pid, core = int(pid_text, 16), self.processes.threads.get(int(tid_text, 16))
        if not core:
            return ['E03']
        if pid not in self.processes.attached:
            return ['E05']
        return ['OK' if core in self.processes.cores[pid] else 'E04']

    def global_address(self, address: int) -> int:
        base = self.thread().base
        if address < CORE_SPACE:
            return base + address
        if self.settings.check_hw_address and not self.chip.is_present(address):
            raise Crash('--check-hw-address refuses the address', EXIT_FAILURE)
        return address

    def read_memory(self, address_text: str, size_text: str) -> Replies:
        address = self.global_address(int(address_text, 16))
        if int(size_text, 16) >= OVERFLOWING_READ:
            raise Crash('the length escapes the cut and overflows the stack')
        size = min(int(size_text, 16), LONGEST_READ)
        if not size:
            return ['']
        data = None if self.settings.broken_hal else self.chip.read(address, size)
        self.bytes_read += len(data or b'')
        return [data.hex() if data else 'E01']

    def write(self, address: int, data: bytes, error: str) -> Replies:
        address = self.global_address(address)
        if self.settings.broken_hal:
            return [error]
        self.chip.write(address, data)
        return ['OK']

    def write_memory(self, address: str, size: str, data: str) -> Replies:
        return self.write(int(address, 16), data.encode('latin-1')[:int(size, 16)], 'E01')

    def register(self, number: int) -> str | None:
        core = self.thread()
        if self.settings.release == '2016.11' and number in MISREAD_IN_2016:
            number -= MISREAD_BY
        return None if self.settings.broken_hal else self.chip.read_register(core, number).hex()

    def read_register(self, number_text: str) -> Replies:
        number = int(number_text, 16)
        return ['E02' if number >= len(REGISTER_OFFSETS) else self.register(number) or 'E03']

    def read_registers(self) -> Replies:
        return [''.join(self.register(number) or 'XX' * WORD.size
                        for number in range(len(REGISTER_OFFSETS)))]

    def write_register(self, number_text: str, value: str) -> Replies:
        number = int(number_text, 16)
        if number >= len(REGISTER_OFFSETS):
            return ['E02']
        return self.write(REGISTER_OFFSETS[number], bytes.fromhex(value), 'E03')

    def document(self, kind: str, annex: str) -> str | None:
        processes = self.processes
        if f'qXfer:{kind}:read+' not in FEATURES[self.settings.release]:
            return None
        match kind, annex:
            case 'threads', _:
                return documents.threads((processes.name(core), core, processes.describe(core))
                                         for core in processes.attached_cores())
            case 'features', _:
                return documents.FEATURES
            case 'exec-file', _:
                self.thread()
                return ''
            case 'osdata', '':
                return documents.types()
            case 'osdata', 'processes':
                return documents.processes(processes.cores)
            case 'osdata', 'load':
                return documents.load(self.chip)
            case 'osdata', 'traffic':
                return documents.traffic(self.chip)
        return None

    def transfer(self, kind: str, annex: str, offset_text: str, size_text: str) -> Replies:
        offset, size, key = int(offset_text, 16), int(size_text, 16), f'{kind}:{annex}'
        if not offset:
            document = self.document(kind, annex)
            if document is None:
                return ['']
            self.transfers[key] = document
        rest = self.transfers.get(key, '')[offset:]
        # The letter is chosen before the cut, so an oversized request loses the end in silence.
        return [('m' if len(rest) > size else 'l') + rest[:min(size, PACKET_SIZE - 2)]]

    def monitor_output(self, words: list[str]) -> str:
        match words:
            case ['coreid']:
                core = self.thread()
                return (f'General core ID: {FIRST_ROW + core.row:02}{FIRST_COL + core.col:02} '
                        f'(absolute), {documents.label(core)} (relative)')
            case ['help']:
                return 'monitor commands: hwreset, coreid, swreset, halt, run, help'
            case ['workgroup', *place] if len(place) == 4 and all(map(str.isdigit, place)):
                return f'New workgroup process ID {self.processes.make_workgroup(*map(int, place))}'
        raise Refusal('monitor command not recognized')

    def monitor(self, command: str) -> Replies:
        try:
            output, end = self.monitor_output(bytes.fromhex(command).decode().split()), 'OK'
        except Refusal as refusal:
            output, end = str(refusal), 'E01'
        return ['O' + f'{output}\n'.encode().hex(), end]

    def extend(self) -> Replies:
        self.extended = True
        return ['OK']

    def set_mode(self, non_stop: str) -> Replies:
        self.non_stop = non_stop == '1'
        return ['OK']

    def stop_reply(self, core: Core, signal: int) -> str:
        return f'T{signal:02x}thread:{self.processes.name(core)};'

    def stop_all(self, cores: list[Core]) -> Replies:
        self.selected = self.first_of(cores)
        self.interrupt()
        self.unreported.clear()
        return [self.stop_reply(self.selected, 0)]

    def take_stop(self) -> tuple[Core, str] | None:
        for core in self.processes.attached_cores():
            if core in self.unreported and core.halted:
                self.unreported.remove(core)
                return core, self.stop_reply(core, stop_signal(core))
        return None

    def next_stop(self) -> Replies:
        stop = self.take_stop()
        if not stop:
            self.may_notify = True
            return ['OK']
        self.selected, reply = stop
        return [reply]

    def notification(self) -> str | None:
        stop = self.take_stop() if self.non_stop and self.may_notify else None
        if not stop:
            return None
        self.may_notify = False
        return f'Stop:{stop[1]}'

    def status(self) -> Replies:
        cores = self.processes.attached_cores()
        self.processes.halt_and_wake(cores)
        if not self.non_stop:
            return self.stop_all(cores) if self.processes.attached else ['W00']
        self.may_notify = False
        self.unreported.update(cores)
        return self.next_stop()

    def attach(self, pid_text: str) -> Replies:
        pid = int(pid_text, 16)
        if pid in self.processes.attached:
            return ['E.Already attached to process']
        if pid not in self.processes.cores:
            return ['E.Process ID does not exist']
        self.processes.attached.add(pid)
        cores = self.processes.cores[pid]
        if not (self.non_stop and self.settings.dont_halt_on_attach):
            self.processes.halt_and_wake(cores)
        if not self.non_stop:
            return self.stop_all(cores)
        self.unreported.update(cores)
        return ['OK']

    def detach(self, pid_text: str | None) -> Replies:
        pid = int(pid_text or '0', 16)
        if pid not in self.processes.attached:
            return ['E01']
        self.processes.attached.remove(pid)
        self.processes.resume(self.processes.cores[pid])
        self.selected, self.hanging_up = None, not self.extended
        return ['OK']

    def kill(self) -> Replies:
        core = self.thread()
        self.processes.resume(next(cores for cores in self.processes.cores.values()
                                   if core in cores))
        self.hanging_up = True
        return []

    def interrupt(self) -> Replies:
        for core in self.processes.attached_cores():
            self.chip.halt(core)
        return ['OK']

    def continue_or_stop(self, action: str, pid: str | None, tid: str | None) -> Replies:
        if not self.non_stop:
            return self.not_modelled('vCont in all-stop mode')
        for core in self.processes.attached_cores():
            if pid and (core not in self.processes.cores.get(int(pid, 16), []) or
                        tid not in ('-1', f'{thread_id(core):x}')):
                continue
            if action == 't' and core in self.unreported:
                self.chip.halt(core)
            elif action == 'c' and core not in self.unreported:
                self.unreported.add(core)
                self.chip.resume(core)
        return ['OK']
