"""Times pcap and panalyze beside their peers, in one run. docs/speed.md gives the method."""

import argparse
import lzma
import mmap
import os
import re
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator

HERE = Path(__file__).resolve().parent
SHARED = HERE.parents[2] / "shared/data"
ROUNDS = 7
SLOW_SECONDS = 3  # a peer slower than this is timed once more, not ROUNDS times
MIB = 1 << 20
FRAMES = "select thread, depth, pc, function, file, line from frames"
OPENMP = "select * from regions; select * from omp_threads; select * from tasks; select * from icvs"
LOCALS = "select thread, depth, name, value from variables"
GPU_QUERIES = (
    ("count active lanes", "select count(*) from lanes where active", "cuda-gdb opens it", "25x"),
    ("active lanes as CSV", "select * from lanes where active", "`info cuda lanes`", "10x"),
    ("one register of every lane", "select thread, lane, value from registers where name = 'r22'", "cuda-gdb opens it", "1x"),
    ("one variable of every lane", "select thread, lane, value from variables where name = 'tid'", "cuda-gdb opens it", "1x"),
)


@dataclass
class Tools:
    build: Path
    gdb18: str
    cuda_gdb: str
    libomp: Path  # a prefix whose runtime has its symbols, which the gdb plugin needs

    def pcap(self, pid: int, *options: str) -> list[str]:
        return [str(self.build / "pcap"), "--pid", str(pid), "-o", "out.core", *options]

    def gcore(self, pid: int) -> list[str]:
        return [self.gdb18, "-batch", "-nx", "-p", str(pid), "-ex", "gcore out.core"]

    def panalyze(self, *arguments: str) -> list[str]:
        return [str(self.build / "panalyze"), *arguments]

    @property
    def workload(self) -> str:
        return str(self.build / "targets/workload")


class Target:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self.process, self.pid = process, process.pid
        self.said = ""

    def read_line(self) -> str:
        assert self.process.stdout
        return self.process.stdout.readline()

    def report(self) -> tuple[float, int, float]:
        """The longest pause since the last report, the work done so far, and the time."""
        assert self.process.stdin
        print(file=self.process.stdin, flush=True)
        gap, work, now = map(int, self.read_line().split())
        return gap / 1e9, work, now / 1e9


@contextmanager
def running(*command: str) -> Iterator[Target]:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as child:
        try:
            target = Target(child)
            while (line := target.read_line()) not in ("ready\n", ""):
                target.said += line
            yield target
        finally:
            child.kill()


def timed(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.perf_counter() - start


def median_time(command: list[str]) -> float:
    rounds = 1 if timed(command) > SLOW_SECONDS else ROUNDS
    return statistics.median(timed(command) for _ in range(rounds))


def make_ready(target: Target) -> None:
    """Removes the last output, and touches the memory that the next will need.

    A virtual machine may give idle memory back to its host. Whichever tool next used it would
    then take several times as long.
    """
    for path in Path().glob("out.*"):
        path.unlink()
    resident = int(Path(f"/proc/{target.pid}/statm").read_text().split()[1]) * mmap.PAGESIZE
    mmap.mmap(-1, 5 * resident // 2, mmap.MAP_PRIVATE | mmap.MAP_POPULATE).close()


@dataclass
class Capture:
    seconds: float
    pause: float
    disk: float


def capture_once(target: Target, command: list[str]) -> Capture:
    make_ready(target)
    target.report()
    seconds = timed(command)
    time.sleep(0.01)
    disk = sum(path.stat().st_blocks * 512 for path in Path().glob("out.*"))
    return Capture(seconds, target.report()[0], disk)


def captures(target: Target, *commands: list[str]) -> list[Capture]:
    """Each command's first round only warms the machine up for it."""
    rounds = [[capture_once(target, command) for _ in range(ROUNDS + 1)][1:] for command in commands]
    return [
        Capture(*(statistics.median(getattr(c, name) for c in runs) for name in ("seconds", "pause", "disk")))
        for runs in rounds
    ]


def row(work: str, ours: str, peer: str = "", ratio: float = 0, goal: str = "") -> None:
    print(f"| {work} | {ours} | {peer} | {f'{ratio:.2f}x' if ratio else ''} | {goal} |", flush=True)


def ms(seconds: float) -> str:
    return f"{seconds * 1000:,.{0 if seconds > 0.1 else 1}f} ms"


def faster(work: str, ours: float, name: str, peer: float, goal: str = "") -> None:
    row(work, ms(ours), f"{name} {ms(peer)}", peer / ours, goal)


def peak_mebibytes(command: list[str]) -> float:
    report = subprocess.run(["time", "-f", "%M", *command], check=True, capture_output=True, text=True)
    return int(report.stderr.split()[-1]) / 1024


def peak_resident(command: list[str]) -> str:
    return f"{peak_mebibytes(command):.1f} MiB"


def heap(tools: Tools) -> None:
    with running(tools.workload, "2048", "16", "20") as target:
        pid = target.pid
        ours, frozen, peer = captures(target, tools.pcap(pid), tools.pcap(pid, "--freeze"), tools.gcore(pid))
        faster("2 GiB heap: pause", ours.pause, "gcore", peer.pause, "50x")
        faster("2 GiB heap: in all", ours.seconds, "gcore", peer.seconds, "2.5x")
        faster("2 GiB heap, `--freeze`: pause", frozen.pause, "gcore", peer.pause)
        row("2 GiB heap: pcap's peak memory", peak_resident(tools.pcap(pid)), goal="under 64 MiB")


def threads(tools: Tools) -> None:
    for count, goals in ((1000, ("20x", "8x")), (10000, ("", ""))):
        with running(tools.workload, "16", str(count), "20") as target:
            if count > 1000:
                (ours,) = captures(target, tools.pcap(target.pid))
                row(f"{count:,} threads: pause; in all", f"{ms(ours.pause)}; {ms(ours.seconds)}")
                row(f"{count:,} threads: all frames", ms(median_time(tools.panalyze("out.core", FRAMES))))
                continue
            ours, peer = captures(target, tools.pcap(target.pid), tools.gcore(target.pid))
            faster(f"{count:,} threads: pause", ours.pause, "gcore", peer.pause, goals[0])
            faster(f"{count:,} threads: in all", ours.seconds, "gcore", peer.seconds, goals[1])


def reserved(tools: Tools) -> None:
    results = []
    for extra in ("reserve", "plain"):
        with running(tools.workload, "16", "16", "20", extra) as target:
            results += captures(target, tools.pcap(target.pid))
    ours, plain = results
    row("1 TiB reserved: time", ms(ours.seconds), f"without it {ms(plain.seconds)}", ours.seconds / plain.seconds, "under 2x")
    row("1 TiB reserved: disk", f"{ours.disk / MIB:.1f} MiB", f"without it {plain.disk / MIB:.1f} MiB", ours.disk / plain.disk, "under 2x")


def work_lost(target: Target, command: list[str]) -> float:
    """Seconds of work missing from a window that also covers the page faults afterwards."""
    _, first, start = target.report()
    time.sleep(1)
    _, second, end = target.report()
    rate = (second - first) / (end - start)
    make_ready(target)
    _, first, start = target.report()
    timed(command)
    time.sleep(1.5)
    _, second, end = target.report()
    return end - start - (second - first) / rate


def rewriting(tools: Tools) -> None:
    for pages in ("small", "huge"):
        with running(tools.workload, "2048", "0", "1", "rewrite", pages) as target:
            commands = (tools.pcap(target.pid), tools.gcore(target.pid))
            ours, peer = (statistics.median(work_lost(target, command) for _ in range(5)) for command in commands)
            faster(f"rewriting 2 GiB, {pages} pages: work lost", ours, "gcore", peer, "over 1x")


def best_peer(program: str, core: str, gdb18: str) -> tuple[str, float]:
    lldb = shutil.which("lldb") or max(map(str, Path("/usr/bin").glob("lldb-[0-9]*")))
    peers = {
        "drgn": ["/usr/bin/python3", str(HERE / "drgn_stacks.py"), core],
        "eu-stack": ["eu-stack", "-s", "-i", "-n", "0", "-e", program, "--core", core],
        "gdb 18": [gdb18, "-batch", "-nx", program, core, "-ex", "thread apply all bt"],
        "gdb": ["gdb", "-batch", "-nx", program, core, "-ex", "thread apply all bt"],
        "lldb": [lldb, "-b", "-x", program, "-c", core, "-o", "bt all"],
    }
    times = {}
    for name, command in peers.items():
        try:
            times[name] = median_time(command)
        except subprocess.CalledProcessError:
            print(f"{name} failed on {program}, and is left out", file=sys.stderr)
    return min(times.items(), key=lambda pair: pair[1])


def queries(tools: Tools) -> None:
    for count, goal in ((16, "2x"), (1000, "10x")):
        with running(tools.workload, "16", str(count), "21", "quiet") as target:
            timed(tools.pcap(target.pid))
            live = median_time(tools.panalyze("--pid", str(target.pid), FRAMES))
            attach = median_time(["eu-stack", "-s", "-i", "-p", str(target.pid)])
        ours = median_time(tools.panalyze("out.core", FRAMES))
        faster(f"all frames with lines, {count:,} threads", ours, *best_peer(tools.workload, "out.core", tools.gdb18), goal)
        faster("the same, live", live, "eu-stack", attach)
    full = ["-batch", "-nx", tools.workload, "out.core", "-ex", "thread apply all bt full"]
    peer = min(median_time([gdb, *full]) for gdb in ("gdb", tools.gdb18))
    faster("every local, 1,000 threads", median_time(tools.panalyze("out.core", LOCALS)), "gdb", peer, "10x")


def build_large_program() -> int:
    """Links many copies of one template-heavy unit. Returns the size of its DWARF."""
    compiler = ["g++", "-g", "-O1", "-pthread", str(HERE / "large.cc")]
    subprocess.run([*compiler, "-DUNIT", "-c", "-o", "unit.o"], check=True)
    subprocess.run(["ld", "-r", "--force-group-allocation", "-o", "flat.o", "unit.o"], check=True)
    defined = subprocess.check_output(["nm", "--defined-only", "-g", "-j", "flat.o"], text=True).split()
    size, copies = 0, []
    while size < 110 * MIB:
        Path("names").write_text("".join(f"{name} {name}.{len(copies)}\n" for name in defined))
        copies.append(f"copy{len(copies)}.o")
        subprocess.run(["objcopy", "--redefine-syms=names", "flat.o", copies[-1]], check=True)
        size += dwarf_size(copies[-1], skip=".debug_str")
    subprocess.run([*compiler, *copies, "-o", "large"], check=True)
    return dwarf_size("large")


def dwarf_size(path: str, skip: str = "") -> int:
    lines = (line.split() for line in subprocess.check_output(["size", "-A", path], text=True).splitlines())
    return sum(int(line[1]) for line in lines if line and line[0].startswith(".debug") and line[0] != skip)


def large(tools: Tools) -> None:
    size = build_large_program()
    with running("./large") as target:
        timed(tools.pcap(target.pid))
    ours = median_time(tools.panalyze("out.core", FRAMES))
    faster(f"first stacks, C++ with {size / 1e6:.0f} MB of DWARF", ours, *best_peer("large", "out.core", tools.gdb18), "3x")


def compression(tools: Tools) -> None:
    with running(tools.workload, "2048", "16", "21") as target:
        timed(tools.pcap(target.pid, "-o", "plain.core"))
        ours, peer = captures(target, tools.pcap(target.pid, "-o", "out.zst"), ["zstd", "-T0", "plain.core", "-o", "out.zst"])
        timed(tools.pcap(target.pid, "-o", "out.zst"))
    row("2 GiB to `.zst`: time", ms(ours.seconds), f"`zstd -T0` {ms(peer.seconds)}", ours.seconds / peer.seconds, "at most 1.2x")
    row("2 GiB to `.zst`: size", f"{ours.disk / MIB:.0f} MiB", f"`zstd -T0` {peer.disk / MIB:.0f} MiB", ours.disk / peer.disk, "at most 1.1x")
    packed, plain = (median_time(tools.panalyze(name, FRAMES)) for name in ("out.zst", "plain.core"))
    row("all frames from that `.zst`", ms(packed), f"plain {ms(plain)}", packed / plain, "at most 2x")


def openmp(tools: Tools) -> None:
    # Debian's package of the plugin cannot be installed beside the runtime that the tests use.
    timed(["sh", "-c", "apt-get download libomp-19-dev && dpkg -x libomp-19-dev*.deb plugin"])
    plugin = next(Path("plugin").rglob("ompd/__init__.py")).resolve()
    Path("libomp.so.5").symlink_to(tools.libomp / "lib/libomp.so")
    Path("libompd.so").symlink_to(tools.libomp / "lib/libompd.so")
    environment = ["env", f"LD_LIBRARY_PATH={Path.cwd()}", "OMP_DEBUG=enabled"]
    program = str(tools.build / "targets/omp_busy.clang-O2")
    with running(*environment, program, "team", "64") as target:
        timed(tools.pcap(target.pid))
        live = median_time(tools.panalyze("--pid", str(target.pid), OPENMP))
        gdb = [*environment, "gdb", "-batch", "-nx", "-ex", f"source {plugin}"]
        commands = ["-ex", "ompd init", "-ex", "ompd parallel", "-ex", "ompd icvs"]
        on_core, attached = [*gdb, *commands, program, "out.core"], [*gdb, *commands, "-p", str(target.pid)]
        for command in on_core, attached:
            assert "nthreads-var" in subprocess.run(command, capture_output=True, text=True).stdout
        peer, live_peer = median_time(on_core), median_time(attached)
    ours = median_time(tools.panalyze("out.core", OPENMP))
    row("regions, tasks and ICVs of 64 threads", ms(ours), f"gdb plugin, one thread {ms(peer)}", peer / ours, "10x")
    row("the same, live", ms(live), f"gdb plugin, one thread {ms(live_peer)}", live_peer / live)


def task_figures(tools: Tools, compiler: str, count: int) -> list[float]:
    with running(str(tools.build / f"targets/omp_busy.{compiler}-O2"), "chain", str(count)) as target:

        def pause(*options: str) -> float:
            make_ready(target)
            timed(tools.pcap(target.pid, *options))
            ask = tools.panalyze("out.core", "--format", "csv", "select pause_ms from snapshots")
            return float(subprocess.check_output(ask).split()[1]) / 1000

        pauses = [statistics.median(pause(*options) for _ in range(ROUNDS)) for options in (["--stacks-only"], [])]
    return [median_time(tools.panalyze("out.core", "select * from tasks")), *pauses]


def tasks(tools: Tools) -> None:
    kinds = ("all rows", "at most 12x"), ("pause, `--stacks-only`", "at most 1x"), ("pause", "at most 1x")
    for compiler, runtime in ("gcc", "libgomp"), ("clang", "libomp"):
        few, many = (task_figures(tools, compiler, count) for count in (10_000, 100_000))
        for (work, goal), small, big in zip(kinds, few, many):
            row(f"100,000 {runtime} tasks: {work}", ms(big), f"10,000 tasks {ms(small)}", big / small, goal)


def cuda_rows(tools: Tools, name: str, dump: str, goals: bool) -> None:
    opens = [tools.cuda_gdb, "-nx", "-batch", "-ex", f"target cudacore {dump}"]
    lists = [*opens, "-ex", "info cuda lanes sm all warp all"]
    peers = {"cuda-gdb opens it": median_time(opens), "`info cuda lanes`": median_time(lists)}
    for work, sql, peer, goal in GPU_QUERIES:
        ours = median_time(tools.panalyze(dump, "--format", "csv", sql))
        faster(f"{name}: {work}", ours, peer, peers[peer], goal if goals else "")
    faster(f"{name}: the summary", median_time(tools.panalyze(dump)), "cuda-gdb opens it", peers["cuda-gdb opens it"])
    most = max(peak_mebibytes(tools.panalyze(dump, "--format", "csv", sql)) for _, sql, _, _ in GPU_QUERIES)
    theirs = peak_mebibytes(opens)
    row(f"{name}: peak memory", f"{most:.0f} MiB", f"cuda-gdb opens it {theirs:.0f} MiB", theirs / most, "2x" if goals else "")


def cuda(tools: Tools) -> None:
    full = SHARED / "nvidia/synthetic-full-h100-G-r580.nvcudmp.xz"
    small = HERE.parent / "data/nvidia/synthetic-hang-G-r580.nvcudmp.xz"
    for name, packed in ("a full H100", full), ("270 lanes", small):
        if packed.exists():
            Path("gpu.dump").write_bytes(lzma.decompress(packed.read_bytes()))
            cuda_rows(tools, name, "gpu.dump", packed == full)
        else:
            row(name, "skipped: its dump is absent")


def gpus(tools: Tools) -> None:
    """Lanes at 512 different instructions of a recursive kernel, on one full GPU and on ten."""
    figures = []
    for count in 1, 10:
        write = [sys.executable, str(HERE.parent / "support/cuda_dump.py"), "gpu.dump", str(HERE.parent / "data/nvidia/kinds-G.cubin")]
        subprocess.run([*write, "--depth", "3", "--warps", "8448", "--devices", str(count)], check=True)
        commands = [tools.panalyze("gpu.dump", "--format", "csv", sql.replace("'tid'", "'cell'")) for _, sql, _, _ in GPU_QUERIES]
        figures.append([median_time(command) for command in (*commands, tools.panalyze("gpu.dump"))])
    for work, one, ten in zip([*(query[0] for query in GPU_QUERIES), "the summary"], *figures):
        row(f"ten full GPUs: {work}", ms(ten), f"one {ms(one)}", ten / one, "at most 12x")


def one_request_at_a_time(port: int) -> float:
    """Sends the requests of the recorded snapshot, each after the last one's reply."""
    requests = re.findall(rb"^> (\$.*#..)$", (SHARED / "epiphany/transcripts/noattach-2016.11.txt").read_bytes(), re.M)
    time.sleep(0.1)
    start = time.perf_counter()
    with socket.create_connection(("127.0.0.1", port)) as server:
        server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for request in requests:
            server.sendall(request + b"+")
            reply = b""
            while reply[-3:-2] != b"#":
                reply += server.recv(4096)
    return time.perf_counter() - start


def epiphany(tools: Tools) -> None:
    image = SHARED / "epiphany/image"
    if not image.exists():
        return row("Epiphany", "skipped: its recordings are absent")
    pcap = [str(tools.build / "pcap"), "-o", "out.core", *(f"--device-exe={image}/../program/primes-O{level}.elf" for level in "02")]
    serve = [sys.executable, str(HERE.parent / "support/e_server.py"), "--image", str(image), "--multiprocess", "--delay", "2"]
    with running(*serve) as server:
        port = int(server.said.split()[1])
        ours = median_time([*pcap, "--epiphany", f"127.0.0.1:{port}"])
        faster("16 cores, 2 ms away", ours, "one request at a time", one_request_at_a_time(port), "2x")
    with running(*serve, "--size", "8") as server:
        many = median_time([*pcap, "--epiphany", f"127.0.0.1:{server.said.split()[1]}"])
        row("64 cores, 2 ms away", ms(many), f"16 cores {ms(ours)}", many / ours, "at most 4.8x")
    Path("board.hdf").write_text("CHIP E16G301\nCHIP_ROW 32\nCHIP_COL 8\nEMEM dram\nEMEM_BASE_ADDRESS 0x8e000000\nEMEM_EPI_BASE 0x8e000000\nEMEM_SIZE 0x2000000\n")
    subprocess.run(["cc", "-O2", "-o", "copy_chip", str(HERE / "copy_chip.c")], check=True)
    with running(str(tools.build / "targets/epiphany_host"), str(image), "mesh0"):
        with open("mesh0", "r+b") as node:
            os.pwrite(node.fileno(), os.urandom(16 * MIB) * 2, 0x8E000000)
        for work, size in ("16 cores, direct", 64), ("the same with all 32 MiB of DRAM", 32 * MIB):
            ours = median_time([*pcap, "--epiphany", "./mesh0", "--hdf", "board.hdf", "--epiphany-range", f"0x8e000000,{size}"])
            copy = median_time(["./copy_chip", "mesh0", "out.copy", str(size)])
            row(work, ms(ours), f"a bare copy {ms(copy)}", ours / copy, "at most 2x")


def main() -> None:
    from chapel import chapel  # these import this module
    from extension import extension
    from growth import growth, huge_heap
    from jobs import jobs
    from merging import merging
    from wide import wide
    from wrapper import wrapper
    from report import report
    from shell import shell

    parts: list[Callable[[Tools], None]] = [heap, threads, reserved, rewriting, queries, large, compression, openmp, tasks, cuda, gpus, epiphany, jobs, merging, wrapper, chapel, extension, report, shell, wide, growth, huge_heap]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", required=True)
    parser.add_argument("--gdb18", required=True)
    parser.add_argument("--cuda-gdb", required=True)
    parser.add_argument("--libomp", required=True)
    parser.add_argument("only", nargs="*", help=", ".join(part.__name__ for part in parts))
    arguments = parser.parse_args()
    tools = Tools(Path(arguments.build).resolve(), arguments.gdb18, arguments.cuda_gdb, Path(arguments.libomp).resolve())
    os.environ.pop("DEBUGINFOD_URLS", None)
    print("| work | ours | peer | ratio | goal |\n|---|---|---|---|---|")
    for part in parts:
        if part.__name__ in arguments.only or not arguments.only:
            with tempfile.TemporaryDirectory(dir=tools.build) as directory:
                os.chdir(directory)
                part(tools)
                os.chdir(tools.build)


if __name__ == "__main__":
    main()
