"""e-server's view of the cores: threads, grouped in processes that may be attached."""
from .chip import STATUS, Chip, Core

DEFAULT_PID, INTERRUPTS_DISABLED = 1, 2
SIGNAL_OF_CAUSE, OTHER_CAUSE = {0: 0, 2: 0x0A, 3: 0x08, 4: 0x04, 5: 0x04}, 0x06


class Refusal(Exception):
    """Its text is the server's."""


def thread_id(core: Core) -> int:
    return (core.row + 1) * 100 + core.col + 1


def stop_signal(core: Core) -> int:
    return SIGNAL_OF_CAUSE.get(core.registers[STATUS] >> 16 & 15, OTHER_CAUSE)


class Processes:
    def __init__(self, chip: Chip, multiprocess: bool) -> None:
        self.chip = chip
        self.cores = {DEFAULT_PID: list(chip.cores)}
        self.threads = {thread_id(core): core for core in chip.cores}
        self.attached = set() if multiprocess else {DEFAULT_PID}
        self.seen_idle: set[Core] = set()  # the server never looks at these again

    def attached_cores(self) -> list[Core]:
        return [core for pid in sorted(self.attached) for core in self.cores[pid]]

    def name(self, core: Core) -> str:
        pid = next(pid for pid, cores in self.cores.items() if core in cores)
        return f'p{pid:x}.{thread_id(core):x}'

    def make_workgroup(self, row: int, col: int, rows: int, cols: int) -> int:
        for extent, reason in ((row + 1, 'Starting row too large.'),
                               (col + 1, 'Starting column too large.'),
                               (row + rows, 'Too many rows.'), (col + cols, 'Too many columns.')):
            if extent > self.chip.size:
                raise Refusal(reason)
        group = [self.chip.core(row + down, col + across)
                 for down in range(rows) for across in range(cols)]
        if not set(group) <= set(self.cores[DEFAULT_PID]):
            raise Refusal('Not all workgroup cores in idle process.')
        self.cores[DEFAULT_PID] = [core for core in self.cores[DEFAULT_PID] if core not in group]
        pid = max(self.cores) + 1
        self.cores[pid] = group
        return pid

    def describe(self, core: Core) -> str:
        if not core.active:
            self.seen_idle.add(core)
        words = ['idle'] * (core in self.seen_idle) + ['halted'] * core.halted or ['running']
        negation = 'not ' if core.registers[STATUS] & INTERRUPTS_DISABLED else ''
        return ', '.join([*words, f'{negation}interruptible'])

    def halt_and_wake(self, cores: list[Core]) -> None:
        for core in cores:
            self.chip.halt(core)
            self.chip.wake(core)
            self.seen_idle.discard(core)

    def resume(self, cores: list[Core]) -> None:
        for core in cores:
            self.chip.resume(core)
