"""What suites work with: scratch space, mounts of widefs and its peers, and timers."""

import os
import random
import resource
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from shlex import quote

from results import OURS, Work

BUILD = Path(os.environ.get("WIDEFS_BUILD", Path(__file__).resolve().parents[2] / "build"))
WIDEFS = Path(os.environ.get("WIDEFS", BUILD / "widefs"))
CLIENT = BUILD / "tests/bench/bench_client"
FLOOR_DAEMON = BUILD / "tests/bench/floor"
PASSTHROUGH = BUILD / "tests/bench/passthrough_ll"
PASSTHROUGH_SOURCE = Path("/usr/share/doc/libfuse3-dev/examples/passthrough_ll.c")

DUCKDB = "duckdb"
SQLITE = "sqlite3"
SQLITE_SETTINGS = Path(__file__).resolve().with_name("sqliterc")

NATIVE = "ext4"
FUSE_PEERS = ("passthrough_ll", "bindfs")
FLOOR = "no store"
SIDES = (OURS, *FUSE_PEERS, NATIVE, FLOOR)

Word = str | int | Path


def run(*command: Word) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


def shell(script: str, *arguments: Word) -> str:
    """Runs a shell command, which has the arguments as $1 and on, and sqlite3 at its best."""
    tuned = f'sqlite3() {{ command sqlite3 -init {quote(str(SQLITE_SETTINGS))} "$@"; }}'
    return run("bash", "-o", "pipefail", "-ec", f"{tuned}; {script}", "bench", *arguments)


def expect(wanted: object, script: str, *arguments: Word) -> None:
    if (found := shell(script, *arguments).strip()) != str(wanted):
        raise RuntimeError(f"{script} gave {found}, not {wanted}")


def seconds(script: str, *arguments: Word, lines: int | None = None) -> float:
    """Times a shell command without its output. A second run, not timed, counts its lines."""
    start = time.perf_counter()
    shell(f"{{ {script}; }} >/dev/null", *arguments)
    took = time.perf_counter() - start
    if lines is not None:
        expect(lines, f"{{ {script}; }} | wc -l", *arguments)
    return took


def warm(*paths: Path) -> None:
    """Reads files, or those of a store, since the machine drops idle pages from its cache."""
    shell('find "$@" -type f -exec cat {} + >/dev/null', *paths)


def megabytes(*files: Path) -> float:
    return sum(file.stat().st_blocks for file in files) * 512 / 1e6


@dataclass
class Shape:
    """A table for bench_client."""

    rows: int
    columns: int = 10
    size: int = 100

    @staticmethod
    def drawn(seed: int, cells: int) -> "Shape":
        dice = random.Random(seed)
        columns = dice.randint(3, 20)
        return Shape(max(1, cells // columns), columns, round(10 * 50 ** dice.random()))

    def overtaxes(self) -> tuple[str, ...]:
        """The sides that keep a descriptor for each file, if they cannot have so many."""
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        return ("passthrough_ll",) if self.rows * (self.columns + 2) > most else ()

    def command(self, operation: str, table: Path, clients: int = 1) -> list[str]:
        words = (CLIENT, operation, table, self.rows, self.columns, self.size, clients)
        return [str(word) for word in words]

    def micros(self, operation: str, table: Path, clients: int = 1) -> float:
        return float(run(*self.command(operation, table, clients)))


def daemon_command(side: str, backing: Word, point: Path, program: Path) -> list[Word]:
    """Each peer has the settings under which it is fastest."""
    if side == OURS:
        return [program, "-f", backing, point]
    if side == FLOOR:
        return [FLOOR_DAEMON, backing, point]
    if side == "bindfs":
        cached = "kernel_cache,entry_timeout=86400,attr_timeout=86400"
        return ["bindfs", "-f", "--multithreaded", "--no-allow-other", "-o", cached, backing, point]
    if not PASSTHROUGH.exists():
        flags = run("pkg-config", "--cflags", "--libs", "fuse3").split()
        run("cc", "-O2", "-w", PASSTHROUGH_SOURCE, "-o", PASSTHROUGH, *flags)
    return [PASSTHROUGH, "-f", "-o", f"source={backing},cache=always", point]


@dataclass
class Mount:
    # The namespace `default`, or a directory in its place.
    namespace: Path
    daemon: "subprocess.Popen[bytes] | None" = None

    def proc_file(self, name: str) -> str:
        assert self.daemon is not None
        return Path(f"/proc/{self.daemon.pid}/{name}").read_text()

    def cpu_seconds(self) -> float:
        fields = self.proc_file("stat").rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def heap_mebibytes(self) -> float:
        return int(self.proc_file("status").partition("RssAnon:")[2].split()[0]) / 1024


@contextmanager
def mounted(side: str, backing: Path, uri: str = "", program: Path = WIDEFS) -> Iterator[Mount]:
    """Shows the store or plain directory at `backing`, or the store at `uri`, made if absent."""
    if side != OURS:
        (backing / "default").mkdir(parents=True, exist_ok=True)
    if side == NATIVE:
        yield Mount(backing / "default")
        return
    point = Path(tempfile.mkdtemp(dir=backing.parent))
    command = [str(word) for word in daemon_command(side, uri or backing, point, program)]
    with subprocess.Popen(command, stderr=None if side == OURS else subprocess.DEVNULL) as daemon:
        try:
            while not point.is_mount():
                if daemon.poll() is not None:
                    raise RuntimeError(f"{side} did not mount")
                time.sleep(0.0005)
            yield Mount(point / "default", daemon)
        finally:
            subprocess.run(["fusermount3", "-uz", point], check=False)
    point.rmdir()


@dataclass
class Stage:
    directory: Path
    scale: float
    rounds: int
    sides: tuple[str, ...]
    seeds: range
    # For each line of the results, the work on each seed's input, or under None on a fixed one.
    works: dict[str, dict[int | None, Work]] = field(default_factory=dict)
    seed: int | None = None

    def sized(self, usual: int) -> int:
        return max(1, round(usual * self.scale))

    def work(
        self, name: str, unit: str, peers: tuple[str, ...] = (), goal: float | None = None
    ) -> Work:
        """The line of that name, which is added when it is first asked for."""
        line = self.works.setdefault(name, {})
        return line.setdefault(self.seed, Work(name, unit, peers, goal))

    def draws(self) -> Iterator[int]:
        """Each seed. What is measured until the next one comes counts for that seed's input."""
        for seed in self.seeds:
            self.seed = seed
            yield seed
        self.seed = None

    def race(
        self,
        name: str,
        timers: dict[str, Callable[[], float]],
        goals: dict[str, float | None],
    ) -> None:
        """Times each side in turn. The timers give seconds."""
        for side in self.turns(*timers):
            self.add_beside(name, "ms", goals, side, timers[side]() * 1000)

    def add_beside(
        self, name: str, unit: str, goals: dict[str, float | None], side: str, value: float
    ) -> None:
        """For work with a goal against each of several peers, and so a line for each."""
        for peer, goal in goals.items():
            if side in (OURS, peer):
                self.work(f"{name}, beside {peer}", unit, (peer,), goal).add(value, side)

    def turns(self, *sides: str, without: tuple[str, ...] = ()) -> Iterator[str]:
        """Each side once a round, so that a slow minute is not charged to one of them."""
        for _ in range(self.rounds):
            for side in sides or self.sides:
                if side not in without:
                    os.sync()
                    yield side

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        directory = Path(tempfile.mkdtemp(dir=self.directory))
        yield directory
        shutil.rmtree(directory)
