#!/usr/bin/env python3
"""Stands in for NVIDIA's driver: writes CUDA core dumps round a real cubin, with seeded contents.

  cuda_dump.py OUT CUBIN [--pcs PC...] [--depth N] [--tid N] [--reverse] [--devices N --warps N]

There is a lane at each instruction (or --every Nth), or at each given pc. One outside a kernel has
--depth callers. --sms is how many SMs a device has. --hidden N puts each lane in N frames of the
driver's, which repeat its pc; with --trapped, each block's first warp has hit a breakpoint.
"""
import argparse
import random
import struct
from dataclasses import dataclass
from pathlib import Path

SECTION = struct.Struct('<IIQQQQIIQQ')
SYMBOL = struct.Struct('<IBBHQQ')
CODE, SHARED_WINDOW, LOCAL_WINDOW = 0x7F1000000000, 0x7F3000000000, 0x7F4000000000
STACK_TOP, STACK_SIZE = 0xFFFDC0, 0x200
INSTRUCTION, CALLS = 16, (0x7943, 0x7944)
(GLOBAL, LOCAL, SHARED, REGISTERS, IMAGE, BACKTRACE, DEVICES, CONTEXTS, SMS, GRIDS, BLOCKS, WARPS,
 LANES, MODULES, PREDICATES, PARAMETERS, UNIFORM, UNIFORM_PREDICATES) = (2, 3, 4, 5, *range(7, 21))
STRINGS = b'\0Stand-in\0GH100\0sm_90\0.strtab\0'


@dataclass
class Function:
    start: int
    size: int
    is_kernel: bool
    returns: list[int]  # where its calls come back to


def load(path: str) -> tuple[bytes, list[Function]]:
    """Gives each section of code an address, and applies the debug sections' relocations."""
    image = bytearray(Path(path).read_bytes())
    table, = struct.unpack_from('<Q', image, 40)
    count, = struct.unpack_from('<H', image, 60)
    headers = [list(SECTION.unpack_from(image, table + i * SECTION.size)) for i in range(count)]
    symbols = next(header for header in headers if header[1] == 2)
    placed = any(header[3] for header in headers)
    values, functions = [], []

    for index, header in enumerate(headers):
        if header[2] & 4 and not placed:
            header[3] = CODE + index * 0x10000
            SECTION.pack_into(image, table + index * SECTION.size, *header)
    for at in range(symbols[4], symbols[4] + symbols[5], SYMBOL.size):
        name, info, other, home, value, size = SYMBOL.unpack_from(image, at)
        value += headers[home][3] if home < count and not placed else 0
        SYMBOL.pack_into(image, at, name, info, other, home, value, size)
        values.append(value)
        if info & 15 == 2 and size:
            code = headers[home][4] + value - headers[home][3]
            calls = [offset for offset in range(0, size, INSTRUCTION)
                     if struct.unpack_from('<H', image, code + offset)[0] in CALLS]
            functions.append(Function(value, size, bool(other & 0x10),
                                      [value + offset + INSTRUCTION for offset in calls]))
    for header in headers:
        if header[1] == 4 and not headers[header[7]][2] & 4 and not placed:
            for offset, kind, symbol, addend in struct.iter_unpack(
                    '<QIIq', image[header[4]:header[4] + header[5]]):
                if kind == 2:
                    struct.pack_into('<Q', image, headers[header[7]][4] + offset,
                                     values[symbol] + addend)
    return bytes(image), functions


class Dump:
    def __init__(self) -> None:
        self.contents = bytearray(64)
        self.headers: list[list[int]] = []

    def add(self, kind: int, data: bytes, parent: int = 0, row: int = 0, row_size: int = 0,
            address: int = 0) -> int:
        self.headers.append([0, 0x80000000 + kind, 0, address, len(self.contents), len(data),
                             parent, row, 1, row_size])
        self.contents += data + bytes(-len(data) % 8)
        return len(self.headers)

    def table(self, kind: int, rows: list[bytes], size: int, parent: int = 0, row: int = 0) -> int:
        return self.add(kind, b''.join(one.ljust(size, b'\0') for one in rows), parent, row, size)

    def write(self, path: str, reverse: bool) -> None:
        if reverse:
            self.headers.reverse()
            for header in self.headers:
                header[6] = header[6] and len(self.headers) + 1 - header[6]
        last = self.add(0, STRINGS)
        self.headers[-1][:2] = STRINGS.index(b'.strtab'), 3
        self.contents[:64] = struct.pack('<16sHHIQQQIHHHHHH', b'\x7fELF\2\1\1\x33\7', 4, 190, 1, 0,
                                         0, len(self.contents), 0, 64, 0, 0, 64, 0, 0xFFFF)
        with open(path, 'wb') as file:
            file.write(self.contents + SECTION.pack(0, 0, 0, 0, 0, last + 1, last, 0, 0, 0))
            file.write(b''.join(SECTION.pack(*header) for header in self.headers))


def add_warp(dump: Dump, warps: int, row: int, paths: list[list[int]], hidden: int,
             seeded: random.Random) -> None:
    paths = [path[:1] * hidden + path for path in paths]
    dump.add(UNIFORM, seeded.randbytes(63 * 4), warps, row, 4)
    dump.add(UNIFORM_PREDICATES, bytes(32), warps, row, 4)
    lanes = dump.table(LANES, [struct.pack('<QQ7I', path[0], 0, lane, row * 32 + lane, 0, 0, 0,
                                           len(path) - 1, hidden)
                               for lane, path in enumerate(paths)],
                       56, warps, row)
    for lane, path in enumerate(paths):
        bottom = STACK_TOP - STACK_SIZE
        registers = seeded.randbytes(4) + struct.pack('<I', bottom) + seeded.randbytes(38 * 4)
        dump.add(REGISTERS, registers, lanes, lane, 4)
        dump.add(PREDICATES, struct.pack('<8I', *seeded.choices((0, 1), k=8)), lanes, lane, 4)
        dump.add(LOCAL, seeded.randbytes(STACK_SIZE), lanes, lane, address=bottom)
        dump.table(BACKTRACE, [struct.pack('<QQI', 0, pc, level)
                               for level, pc in enumerate(path[1:])], 24, lanes, lane)


def add_device(dump: Dump, devices: int, device: int, image: bytes, kernel: Function,
               warps: list[list[list[int]]], options: argparse.Namespace) -> None:
    tid, sm_count = options.tid, options.sms
    seeded = random.Random(device)
    context = struct.pack('<QQQQII', 1 + device, SHARED_WINDOW, LOCAL_WINDOW, 0, device, tid)
    contexts = dump.table(CONTEXTS, [context], 40, devices, device)
    dump.add(IMAGE, image, dump.table(MODULES, [struct.pack('<Q', 100 + device)], 8, contexts))
    blocks = [warps[first:first + 32] for first in range(0, len(warps), 32)]
    grid = struct.pack('<7Q12I', 9, 1 + device, 0, kernel.start, 100 + device, 0, 0x210, 2, 1, 2,
                       40, len(blocks), 1, 1, 1024, 1, 1, 0, tid)
    dump.add(PARAMETERS, seeded.randbytes(24) + struct.pack('<Q', 1),
             dump.table(GRIDS, [grid], 136, devices, device))
    sms = dump.table(SMS, [struct.pack('<I', sm) for sm in range(max(len(blocks), sm_count))], 48,
                     devices, device)
    for sm in range(sm_count):
        if sm >= len(blocks):
            dump.table(BLOCKS, [], 56, sms, sm)
    for sm, block in enumerate(blocks):
        table = dump.table(BLOCKS, [struct.pack('<QI', 9, sm)], 56, sms, sm)
        dump.add(SHARED, seeded.randbytes(0x800), table)
        rows = dump.table(WARPS, [struct.pack('<QIIIII4xI', 0, slot, 2 ** len(paths) - 1, 1,
                                              options.trapped and not slot, 0, 40)
                                  for slot, paths in enumerate(block)], 64, table)
        for row, paths in enumerate(block):
            add_warp(dump, rows, row, paths, options.hidden, seeded)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument('out')
    parser.add_argument('cubin')
    parser.add_argument('--pcs', nargs='+', type=lambda text: int(text, 0))
    parser.add_argument('--depth', type=int, default=0)
    parser.add_argument('--tid', type=int, default=1)
    parser.add_argument('--reverse', action='store_true')
    parser.add_argument('--devices', type=int, default=1)
    parser.add_argument('--warps', type=int)
    parser.add_argument('--hidden', type=int, default=0)
    parser.add_argument('--trapped', action='store_true')
    parser.add_argument('--every', type=int, default=1)
    parser.add_argument('--sms', type=int, default=132)
    options = parser.parse_args()
    image, functions = load(options.cubin)
    kernel = next(function for function in functions if function.is_kernel)
    paths = [[pc] for pc in options.pcs] if options.pcs else [
        [pc] + ([] if function.is_kernel or not options.depth
                else function.returns[-1:] * (options.depth - 1) + kernel.returns[-1:])
        for function in functions if function.is_kernel or function.returns
        for pc in range(function.start, function.start + function.size, INSTRUCTION)][::options.every]
    warps = [paths[first:first + 32] for first in range(0, len(paths), 32)]
    warps = [warps[index % len(warps)] for index in range(options.warps or len(warps))]
    dump = Dump()
    devices = dump.table(DEVICES, [
        struct.pack('<3Q14I', 1, 10, 16, device, 0, 0, 132, 64, 32, 255, 8, 9, 0, INSTRUCTION, 0, 63, 8)
        for device in range(options.devices)], 88)

    dump.add(GLOBAL, bytes(8), address=0x7F2000000000)
    for device in range(options.devices):
        add_device(dump, devices, device, image, kernel, warps, options)
    dump.write(options.out, options.reverse)


main()
