"""An Epiphany chip frozen at one instant, as e-hal reaches it. It notes what would harm one."""
import json
import struct
from dataclasses import dataclass, field
from pathlib import Path

FIRST_ROW, FIRST_COL, IMAGE_SIZE = 32, 8, 4
SRAM_SIZE, CORE_SPACE, REGISTER_PAGE = 0x8000, 0x100000, range(0xF0000, 0xF1000)
DRAM = range(0x8E000000, 0x90000000)
GENERAL_REGISTERS = 64
STATUS, PC, DEBUGSTATUS, DEBUGCMD, COREID = 0x41, 0x42, 0x43, 0x4E, 0x65
REGISTER_OFFSETS = [REGISTER_PAGE.start + offset for offset in (
    *range(0, 0x100, 4), *range(0x400, 0x410, 4), *range(0x414, 0x438, 4), 0x440, 0x448, 0x70C,
    0x438, 0x43C, 0x604, 0x608, *range(0x500, 0x540, 4), 0x700, 0x704, 0x708, 0x710, 0x714, 0x718)]
REGISTER_AT = {offset: number for number, offset in enumerate(REGISTER_OFFSETS)}
REGISTER_FILE = struct.Struct(f'<{len(REGISTER_OFFSETS)}I')
WORD, REFUSED = struct.Struct('<I'), b'\xff' * 4
LOADER_WORDS, LOADER_WORDS_AT = struct.Struct('<4I'), 0x2C
LOADER_MARK, LOADER_MARK_AT, E64 = 0xDEADBEEF, 0x4C, 1


def core_id(row: int, col: int) -> int:
    return (FIRST_ROW + row) << 6 | FIRST_COL + col


@dataclass(eq=False)
class Core:
    row: int
    col: int
    sram: bytearray = field(default_factory=lambda: bytearray(SRAM_SIZE))
    registers: list[int] = field(default_factory=lambda: [0] * len(REGISTER_OFFSETS))
    stubborn: bool = False
    woken: bool = False
    first_state: str = '-i'

    def __str__(self) -> str:
        return f'core {self.row},{self.col}'

    @property
    def base(self) -> int:
        return core_id(self.row, self.col) * CORE_SPACE

    @property
    def halted(self) -> bool:
        return bool(self.registers[DEBUGSTATUS] & 1)

    @property
    def active(self) -> bool:
        return bool(self.registers[STATUS] & 1)

    @property
    def state(self) -> str:
        return '-H'[self.halted] + 'iA'[self.active]

    def set_halted(self, halted: bool) -> None:
        self.registers[DEBUGCMD] = int(halted)
        self.registers[DEBUGSTATUS] &= ~1
        self.registers[DEBUGSTATUS] |= halted and not self.stubborn

    def move_loader_words(self, rows: int, cols: int) -> None:
        if WORD.unpack_from(self.sram, LOADER_MARK_AT)[0] == LOADER_MARK:
            _, first, row, col = LOADER_WORDS.unpack_from(self.sram, LOADER_WORDS_AT)
            LOADER_WORDS.pack_into(self.sram, LOADER_WORDS_AT, E64, first + (rows << 6) + cols,
                                   row + rows, col + cols)


class Chip:
    def __init__(self, size: int, allow_running_reads: bool) -> None:
        self.size, self.allow_running_reads = size, allow_running_reads
        self.cores = [Core(row, col) for row in range(size) for col in range(size)]
        self.by_id = {core_id(core.row, core.col): core for core in self.cores}
        self.dram = bytearray(len(DRAM))
        self.complaints: list[str] = []
        self.unhalted = set(self.cores)  # but for those that cannot halt

    def load(self, image: Path) -> None:
        """A larger chip is tiled with the image."""
        sram, registers = (image / 'sram.bin').read_bytes(), (image / 'regs.bin').read_bytes()
        truth = json.loads((image / 'truth.json').read_text())

        for core in self.cores:
            row, col = core.row % IMAGE_SIZE, core.col % IMAGE_SIZE
            index = row * IMAGE_SIZE + col
            core.sram[:] = sram[index * SRAM_SIZE:][:SRAM_SIZE]
            core.registers = list(REGISTER_FILE.unpack_from(registers, index * REGISTER_FILE.size))
            core.registers[COREID] = core_id(core.row, core.col)
            core.set_halted(truth[index]['halted_before'])
            if self.size != IMAGE_SIZE:
                core.move_loader_words(core.row - row, core.col - col)
        for path in image.glob('dram-*.bin'):
            self.store(int(path.stem.removeprefix('dram-'), 16), path.read_bytes())

    def core(self, row: int, col: int) -> Core:
        return self.by_id[core_id(row, col)]

    def store(self, address: int, data: bytes) -> None:
        memory, offset = ((self.dram, address - DRAM.start) if address in DRAM else
                          (self.by_id[address // CORE_SPACE].sram, address % CORE_SPACE))
        memoryview(memory)[offset:offset + len(data)] = data

    def start_watching(self) -> None:
        """The cores must end in the state that they have now."""
        for core in self.cores:
            core.first_state = core.state
        self.unhalted = {core for core in self.cores if not core.halted and not core.stubborn}

    def state(self) -> str:
        return ' / '.join(' '.join(core.state for core in self.cores[at:at + self.size])
                          for at in range(0, len(self.cores), self.size))

    def harm(self) -> list[str]:
        return self.complaints + [f'{core} was {core.first_state} and is left {core.state}'
                                  for core in self.cores if core.state != core.first_state]

    def complain(self, complaint: str) -> None:
        if complaint not in self.complaints:
            self.complaints.append(complaint)

    def halt(self, core: Core) -> None:
        core.set_halted(True)
        self.unhalted.discard(core)

    def wake(self, core: Core) -> None:
        core.woken |= not core.active
        core.registers[STATUS] |= 1

    def resume(self, core: Core) -> None:
        if core.woken:  # in the recorded programs IDLE is in a loop
            core.registers[STATUS] &= ~1
            core.woken = False
        if core.first_state.startswith('H'):
            self.complain(f'resumed {core}, which was halted from the start')
        core.set_halted(False)
        if not core.stubborn:
            self.unhalted.add(core)

    def check_all_halted(self, core: Core, what: str) -> None:
        if self.unhalted and not self.allow_running_reads:
            self.complain(f'read {what} of {core} while not every core was halted')

    def read_register(self, core: Core, number: int) -> bytes:
        if number < GENERAL_REGISTERS:
            if not core.halted:
                self.complain(f'read a general register of {core}, which is running')
                return REFUSED
            self.check_all_halted(core, 'a general register')
        return WORD.pack(core.registers[number])

    def read_above_sram(self, core: Core, offset: int) -> bytes:
        if offset in REGISTER_AT:
            return self.read_register(core, REGISTER_AT[offset])
        self.complain(f'read {offset:#x} of {core}, which is neither SRAM nor a register')
        return bytes(WORD.size) if offset in REGISTER_PAGE else REFUSED

    def is_present(self, address: int) -> bool:
        return address in DRAM or address // CORE_SPACE in self.by_id

    def read(self, address: int, size: int) -> bytes | None:
        if not self.is_present(address):
            self.complain(f'read {address:#x}, in an absent core')
            return None
        if address in DRAM:
            if address + size >= DRAM.stop:
                self.complain('read the last byte of DRAM')
                return None
            return bytes(self.dram[address - DRAM.start:address - DRAM.start + size])
        core, offset = self.by_id[address // CORE_SPACE], address % CORE_SPACE
        if offset >= SRAM_SIZE:
            # e-hal fetches one word whatever the size, and only then is the size found wrong.
            word = self.read_above_sram(core, offset)
            return word if size == WORD.size and offset % WORD.size == 0 else None
        if offset + size > SRAM_SIZE:
            self.complain(f'read past the end of the SRAM of {core}')
            return None
        self.check_all_halted(core, 'the SRAM')
        return bytes(core.sram[offset:offset + size])

    def write(self, address: int, data: bytes) -> None:
        """Only a write to DEBUGCMD takes effect: any other has already failed the test."""
        core = self.by_id.get(address // CORE_SPACE)
        if (not core or address % CORE_SPACE != REGISTER_OFFSETS[DEBUGCMD] or
                data not in (WORD.pack(0), WORD.pack(1))):
            self.complain(f'wrote {data.hex()} to {address:#x}')
        elif data[0]:
            self.halt(core)
        else:
            self.resume(core)
