#!/usr/bin/python3
"""Makes up the state of an Intel GPU that runs tests/data/intel/diverge.cl.

    intel_scene.py BUILD [WAY]...   writes "gpu" for intel_driver.c, and the right answers
    intel_scene.py check            fails unless the GPU was left as it should be

Each work-group has two threads. At O0 the first has its even work-items in scale(), and the
second has its odd ones on line 23 and lacks three lanes. The ways:

    current     the operations, unwind rules and segment flags of today's compiler and driver
    slot1       its stack is in the second scratch area
    wide        256 GRFs
    heapless    no base registers
    tiles       three tiles, of which the second is not in use
    full        all 8,192 threads of a tile
    idle        no threads
    faults      an illegal opcode in one lane, a software exception, and two page faults
    bare        no .ze_info
    misplaced   at O2, the functions' ranges are as wrong as the compiler made them
    implicit0   no implicit arguments
    implicit2   their version 2, which has no SIMD width
    one_slice   a GPU with just one
    unlisted    the last thread has an exception that cr0 does not show
    prologue    the first thread has a frame in scale(), but has not stored its arguments
    epilogue    it has given that frame up
"""
import json
import os
import struct
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

CODE_BASE = 0xFFFF800000000000
LOAD = CODE_BASE + 0xFFF00000
IMAGE, DATA = 0x55AA00001000, 0xFFFF800100000000
GENERAL_BASE = 0xFFFF810000000000
LAUNCH, LOCAL_IDS = GENERAL_BASE + 0x20400, GENERAL_BASE + 0x20000
PRIVATE, SCRATCH = 0xFFFFD55600000000, 0x810100000000
IN, OUT = 0xFF00FFFFFF200000, 0x7F1200000000
IN_COUNT, BIAS = 1 << 19, -9
GRF, ENABLE, STATE, CONTROL, BASES, DEBUG, MODE, THREAD_SCRATCH = 1, 4, 5, 6, 11, 12, 15, 17
GLOBAL, LOCAL, IMAGE_REGION = range(3)
PAGE_FAULT, ILLEGAL_OPCODE, SOFTWARE = 1 << 16, 1 << 28, 1 << 29
INTERRUPTED = 1 << 26 | 1 << 30
MOST_TILES, HEADER_WORDS = 12, 23
STACK_SIZE, KERNEL_FRAME, CALLEE_FRAME = 0x800, 0x610, 0x190
GEOMETRY = (1, 128, 8, 8) if "one_slice" in sys.argv else (2, 64, 8, 8)


def words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *values)


def put(into: bytearray, at: int, value: int, size: int) -> None:
    into[at:at + size] = (value % (1 << 8 * size)).to_bytes(size, "little")


def leb128(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + leb128(value >> 7)


def element(index: int) -> int:
    return 100 + 7 * index


@dataclass
class Thread:
    tile: int
    number: int
    group: int
    sets: dict[int, bytearray]
    pc: int = 0
    mask: int = 0
    exception: int = 0

    @property
    def name(self) -> str:
        rest, slot = divmod(self.number, GEOMETRY[3])
        rest, eu = divmod(rest, GEOMETRY[2])
        return "ZE %d.%d.%d.%d" % (*divmod(rest, GEOMETRY[1]), eu, slot)


@dataclass
class Scene:
    build: str
    ways: list[str]
    threads: list[Thread] = field(default_factory=list)
    regions: list[tuple[int, int, int, bytearray]] = field(default_factory=list)
    lanes: list[str] = field(default_factory=list)
    variables: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        stem = Path(__file__).parents[2] / "data" / "intel" / f"diverge-{self.build}"
        self.facts: dict[str, Any] = json.loads(Path(f"{stem}.expected.json").read_text())
        self.image = bytearray(Path(f"{stem}.loaded.elf").read_bytes())
        self.width: int = self.facts["simd_width"]
        self.grf_size: int = self.facts["grf_bytes"]
        self.grfs = 256 if "wide" in self.ways else 128
        self.group_size = 2 * self.width - 3
        self.tiles = 3 if "tiles" in self.ways else 1
        self.groups = 4096 if "full" in self.ways else 0 if "idle" in self.ways else 3
        # (type, count, width); 21 is newer than anything that we know.
        self.sets = [(GRF, self.grfs, self.grf_size), (2, 1, 32), (3, 4, 4), (ENABLE, 1, 4),
                     (STATE, 1, 16), (CONTROL, 1, 16), (8, 4, self.grf_size), (DEBUG, 1, 8),
                     (21, 2, 4)]
        self.sets += ([(MODE, 1, 4), (THREAD_SCRATCH, 2, 8)] if "heapless" in self.ways
                      else [(BASES, 10 if "slot1" in self.ways else 9, 8)])
        self.edit_image()
        self.add_memory()
        for group in range(self.groups):
            self.add_group(group)

    def section_header(self, name: str) -> int:
        start, = struct.unpack_from("<Q", self.image, 0x28)
        count, names = struct.unpack_from("<HH", self.image, 0x3C)
        texts, = struct.unpack_from("<Q", self.image, start + 64 * names + 24)
        return next(at for at in range(start, start + 64 * count, 64) if self.image.startswith(
            name.encode() + b"\0", texts + struct.unpack_from("<I", self.image, at)[0]))

    def replace(self, old: bytes, new: bytes) -> None:
        """Pads with DW_OP_nop."""
        assert old in self.image and len(new) <= len(old)
        self.image = self.image.replace(old, new.rjust(len(old), b"\x96"))

    def function(self, name: str) -> tuple[int, int]:
        found = next(each for each in self.facts["dwarf_functions"] if each["name"] == name)
        return int(found["start"], 16), int(found["end"], 16)

    def current_frames(self) -> bytes:
        """As IGC's DwarfDebug.cpp writes them: the return address has column 0."""
        last = 15 + self.grfs

        def block(data: bytes) -> bytes:
            return leb128(len(data)) + data

        def entry(data: bytes) -> bytes:
            data += bytes(-(len(data) + 12) % 8)
            return b"\xff" * 4 + words(len(data)) + data

        def frame_at(word: int) -> bytes:
            base = b"\x7b" if "slot1" in self.ways else b"\x76"
            return b"\x0f" + block(struct.pack("<BIBHBB", 0x0C, last, 0x0A, 32 * word, 0xFE, 32)
                                   + base + b"\x00\x22")

        at_frame = block(b"\x0c\0\0\0\0\x22")
        kept = range(16 + (self.grfs - 8) // 2, last + 1)
        common = (words(2**64 - 1) + bytes([4, 0, 8, 0, 1, 1, 0]) + frame_at(2)
                  + b"".join(b"\x07" + leb128(each) for each in range(16, kept[0]))
                  + b"".join(b"\x08" + leb128(each) for each in kept) + b"\x09\0" + leb128(last))
        start, end = self.function("scale")
        return (entry(common) + entry(words(0, LOAD, self.function("diverge")[1]) + b"\x07\0")
                + entry(words(0, LOAD + start, end - start) + b"\x02\x50" + frame_at(3)
                        + b"\x10" + leb128(last) + at_frame + b"\x10\0" + at_frame))

    def add_data_segments(self) -> None:
        """Two that start as an ELF header, with no flags. Only the first is readable on the GPU."""
        put(self.image, len(self.image) - 52, 0, 4)
        put(self.image, 0x38, 3, 2)
        for address, name in ((DATA, ".misc.buildOptions"), (DATA + 0x10000, ".spv")):
            self.image += words(1, 0, address, 0, 32, 32, 1)
            header = self.section_header(name)
            self.image[header + 8:header + 40] = words(2, address, 0, 32)
        self.add_region(DATA, b"\x4d")

    def edit_image(self) -> None:
        if "O2" in self.build and "misplaced" not in self.ways:
            self.replace(words(LOAD, LOAD + 0x50), words(LOAD, LOAD + 0x298))
            self.replace(words(LOAD + 0x50, LOAD + 0x2C8), words(LOAD + 0x298, LOAD + 0x2C8))
        if "current" in self.ways:
            pairs = {(each["expr"], each["expr_new_ops"]) for each in self.facts["variables"]
                     if "expr_new_ops" in each}
            for old, new in pairs:
                new = new.replace("088f", "0a0f01", self.grfs == 256)
                self.replace(bytes.fromhex(old), bytes.fromhex(new))
            self.replace(b"\x0e" + words(0x0A << 56), b"\x03" + words(1 << 28))
            self.add_data_segments()
        if "current" in self.ways and "O0" in self.build:
            frames, header = self.current_frames(), self.section_header(".debug_frame")
            self.image[header + 24:header + 40] = words(len(self.image), len(frames))
            self.image += frames
        self.replace(b"grf_count:       128", b"grf_count:       %d" % self.grfs)
        if "bare" in self.ways:
            self.replace(b".ze_info", b".no_info")

    def add_region(self, address: int, data: bytes, kind: int = GLOBAL,
                   group: int = 0) -> bytearray:
        padding = bytes(-len(data) % 4096 if kind == GLOBAL else 0)
        self.regions.append((kind, group, address % (1 << 48), bytearray(data + padding)))
        return self.regions[-1][3]

    def add_memory(self) -> None:
        self.add_region(IMAGE, self.image, IMAGE_REGION)
        self.add_region(IN, struct.pack(f"<{IN_COUNT}i", *range(100, element(IN_COUNT), 7)))
        self.add_region(OUT, b"\x2a" + bytes(4095))
        self.private = self.add_region(PRIVATE, bytes(2 * self.groups * STACK_SIZE))
        self.scratch = self.add_region(SCRATCH, bytes(2 * self.groups * 0x100))
        row = max(self.width, 16)
        ids = b"".join(struct.pack(f"<{3 * row}H", *range(first, first + row), *[0] * 2 * row)
                       for first in (0, self.width))
        head = (156, 2, 1, 0) if "implicit2" in self.ways else (112, 0, 1, self.width)
        implicit = struct.pack("<4B3I8Q3I36x", *head, self.group_size, 1, 1,
                               self.groups * self.group_size, 1, 1, 0, 0, 0, 0, LOCAL_IDS,
                               self.groups, 1, 1)
        # Only a variable leads to OUT.
        own = struct.pack("<6I8xQQi", 0, 0, 0, self.group_size, 1, 1, IN, 0, BIAS)
        self.add_region(LOCAL_IDS, ids.ljust(LAUNCH - LOCAL_IDS, b"\0")
                        + (own if "implicit0" in self.ways else implicit + own))

    def add_group(self, group: int) -> None:
        first = group * self.group_size
        self.add_region(0, struct.pack("<64i", *map(element, range(first, first + 64))), LOCAL,
                        group)
        for index in (0, 1):
            place = len(self.threads)
            thread = Thread(2 * (group == 2 and self.tiles > 1),
                            place if "full" in self.ways else 480 + 1237 * place, group,
                            {kind: bytearray([kind]) * count * width
                             for kind, count, width in self.sets})
            self.threads.append(thread)
            self.set_up(thread, index)
        if "faults" in self.ways:
            self.threads[-1].exception = (ILLEGAL_OPCODE, SOFTWARE, PAGE_FAULT)[group]
        if "unlisted" in self.ways and group == self.groups - 1:
            self.threads[-1].exception = 1 << 32

    def line_at(self, pc: int) -> int:
        return next(int(row["line"]) for row in self.facts["lines"]
                    if int(row["start"], 16) <= pc < int(row["end"], 16))

    def start_of_line(self, line: int, row: int) -> int:
        return [int(each["start"], 16) for each in self.facts["lines"] if each["line"] == line][row]

    def set_up(self, thread: Thread, index: int) -> None:
        place, sets = len(self.threads) - 1, thread.sets
        live = range(self.width - 3 * index)
        gids = [thread.group * self.group_size + index * self.width + lane for lane in live]
        optimised = "O2" in self.build
        in_scale = not index and not optimised
        thread.mask = sum(1 << lane for lane in live if optimised or gids[lane] % 2 == index)
        if "faults" in self.ways and place == 1:
            thread.mask = 1 << 5
        if optimised:
            thread.pc = (0xC0, 0x200, 0x298)[thread.group]
        elif in_scale and "prologue" in self.ways:
            thread.pc = self.function("scale")[0] + 0x90
        elif in_scale and "epilogue" in self.ways:
            thread.pc = self.function("scale")[1] - 0x10
        else:
            thread.pc = self.start_of_line(6, 2) if in_scale else self.start_of_line(23, 1)

        # Bits beyond the width are junk, in the dispatch mask only where registers are narrow.
        junk = ~0 << self.width
        put(sets[ENABLE], 0, thread.mask | ~0 << len(live), 4)
        put(sets[STATE], 8, (1 << len(live)) - 1 | (junk if self.grf_size == 32 else 0), 4)
        sets[CONTROL][:] = struct.pack("<4I", 0x4C0, 0, LOAD - CODE_BASE + thread.pc, 0)
        sets[DEBUG][:] = struct.pack("<2I", 0, LOAD - CODE_BASE)
        sets[GRF][:32] = struct.pack("<8I", LAUNCH - GENERAL_BASE + 0x11, thread.group,
                                     2 << 24 | index, 0, 0, 0, 0, 0)
        scratch = SCRATCH + place * 0x100
        if "heapless" in self.ways:
            put(sets[MODE], 0, 1, 4)
            put(sets[GRF], 56, LAUNCH, 8)
            sets[THREAD_SCRATCH][:] = words(scratch, 0)
        else:
            sets[BASES][:] = words(GENERAL_BASE, 0, 0, 0, CODE_BASE, 0, 0, 0,
                                   *[0] * ("slot1" in self.ways), scratch)
        if not optimised:
            self.set_up_frames(thread, place, in_scale)
        for lane in live if place < 64 else ():
            self.add_lane(thread, place, lane, gids[lane])

    def set_up_frames(self, thread: Thread, place: int, in_scale: bool) -> None:
        base = PRIVATE + place * STACK_SIZE
        returns = LOAD - CODE_BASE + int(self.facts["calls"][1]["returns_to"], 16)
        record = struct.pack("<4I2Q", returns, thread.mask, 0x40, 0, base, base + KERNEL_FRAME)
        if in_scale and "epilogue" not in self.ways:
            self.scratch[place * 0x100 + 0x40:place * 0x100 + 0x60] = record
            record = struct.pack("<4I2Q", returns, thread.mask, 0x80, 0x40, base + KERNEL_FRAME,
                                 base + KERNEL_FRAME + CALLEE_FRAME)
        at = (self.grfs - 1) * self.grf_size
        thread.sets[GRF][at:at + 32] = record

    def add_lane(self, thread: Thread, place: int, lane: int, gid: int) -> None:
        active = thread.mask >> lane & 1
        in_scale = thread.pc >= (0x298 if "O2" in self.build else self.function("scale")[0])
        functions = ["scale"] * bool(in_scale and active)
        functions += ["diverge"] * ("O0" in self.build or not in_scale)
        values = {"in": IN, "out": OUT, "bias": BIAS, "gid": gid, "element": element(gid),
                  "p": element(gid) | BIAS % 65536 << 32, "result": -gid, "value": element(gid),
                  "factor": 3, "product": 3 * element(gid)}
        shown = {"in": hex(IN), "out": hex(OUT), "p": '"{""lo"":%d,""hi"":%d}"' % (element(gid), BIAS)}
        self.lanes.append(f"{thread.name},{lane},{active},{functions[0]},"
                          f"{self.line_at(thread.pc) if active else ''},{thread.group},"
                          f"{gid % self.group_size}")
        for each in sorted(self.facts["variables"],
                           key=lambda each: (each["function"] != "scale", each["name"])):
            name, size = each["name"], each["bytes"]
            start, end = (int(bound, 16) for bound in each.get("pc_range", ("0", "ffff")))
            if each["function"] not in functions or not start <= thread.pc < end:
                continue
            if each["where"] == "memory":
                frame = place * STACK_SIZE + KERNEL_FRAME * (each["function"] == "scale")
                put(self.private, frame + each["fe_fp_plus"] + lane * each["lane_stride"],
                    values[name], size)
            elif each["where"] != "constant":
                grf, byte = each["per_lane"][lane] if "per_lane" in each else (each["grf"],
                                                                               each["byte"])
                put(thread.sets[GRF], grf * self.grf_size + byte, values[name], size)
            self.variables.append(f"{thread.name},{lane},{functions.index(each['function'])},"
                                  f"{name},{shown.get(name, values[name])}")

    def save(self) -> None:
        tables = words(self.tiles, *GEOMETRY, len(self.sets), len(self.regions), len(self.threads),
                       0xDEAD000 * ("faults" in self.ways), 0, 0, *[0] * MOST_TILES)
        at, rows, bulk = 0, [], []
        for kind, count, width in self.sets:
            rows.append(words(kind, count, width, at))
            at += count * width
        at = len(tables) + 8 * (4 * len(self.sets) + 5 * len(self.regions) + 6 * len(self.threads))
        for kind, group, address, data in self.regions:
            rows.append(words(kind, group, address, len(data), at))
            bulk.append(bytes(data) + bytes(-len(data) % 8))
            at += len(bulk[-1])
        for thread in self.threads:
            rows.append(words(0, thread.tile, thread.number, thread.group, at, thread.exception))
            bulk.append(b"".join(thread.sets.values()))
            at += len(bulk[-1])
        Path("gpu").write_bytes(b"".join([tables, *rows, *bulk]))
        Path("ways").write_text(" ".join([self.build, *self.ways]))
        Path("lanes.csv").write_text("\n".join(self.lanes))
        Path("variables.csv").write_text("\n".join(self.variables))


def check() -> None:
    """Prints how often the GPU was interrupted."""
    data = Path("gpu").read_bytes()
    *_, sets, regions, threads, _, _, interrupts = struct.unpack_from("<11Q", data)
    rows = 8 * (HEADER_WORDS + 4 * sets + 5 * regions)
    control = next(offset for kind, _, _, offset
                   in struct.iter_unpack("<4Q", data[8 * HEADER_WORDS:][:32 * sets])
                   if kind == CONTROL)
    assert not os.path.exists("misuse"), Path("misuse").read_text()
    assert not any(struct.unpack_from(f"<{MOST_TILES}Q", data, 88)), "still attached"
    for state, _, number, _, registers, exception in struct.iter_unpack(
            "<6Q", data[rows:rows + 48 * threads]):
        status, = struct.unpack_from("<I", data, registers + control + 4)
        assert status == exception % 2**32, f"thread {number} has cr0.1 = {status:#x}"
        assert bool(state) == bool(exception), f"thread {number} is in state {state}"
    print(interrupts)


if __name__ == "__main__":
    if sys.argv[1] == "check":
        check()
    else:
        Scene(sys.argv[1], sys.argv[2:]).save()
