"""The memory that many groups take, and a few cells of a very wide row."""

import random
import subprocess
import time
from pathlib import Path

from results import OURS
from stage import WIDEFS, Mount, Stage, mounted, shell

SMALL = 1000
READS = 1000
# An import limits the size of a line.
CELLS_IN_A_LINE = 1_000_000


def peak_heap(mount: Mount, file: Path) -> tuple[float, str]:
    """The daemon's largest heap while the file is read, and the file's text."""
    peak = 0.0
    with subprocess.Popen(["cat", file], stdout=subprocess.PIPE, text=True) as reader:
        while reader.poll() is None:
            peak = max(peak, mount.heap_mebibytes())
            time.sleep(0.01)
        return peak, reader.communicate()[0]


def measure_many_groups(stage: Stage) -> None:
    groups = stage.sized(10_000_000)
    work = stage.work(f"heap for {groups:,} groups", "MiB", ("the bound",), 1)
    work.add(512, "the bound")
    with stage.scratch() as scratch:
        with mounted(OURS, scratch / "data") as mount:
            # A multiplier with no factor of ten gives each row a value of its own, in no order.
            make = 'seq -w "$1" | awk -v n="$1" \'{ print $1 ",g" $1 * 7919 % n ",1.25" }\''
            load = '"$2" import "$3" - --columns key,name,price 2>/dev/null'
            shell(f"{make} | {load}", groups, WIDEFS, mount.namespace / "t")
        # A new daemon has none of the import's heap.
        with mounted(OURS, scratch / "data") as mount:
            view = mount.namespace / "t/.group/d:name/.totals/sum(d:price)/.sort/sum(d:price)"
            peak, count = peak_heap(mount, view / ".count")
    if int(count) != groups:
        raise RuntimeError(f"there are {count} groups, not {groups}")
    work.add(peak)


def ten_cells_micros(row: Path, columns: int) -> float:
    starts = [random.randrange(columns // 4, columns * 3 // 4) for _ in range(READS)]
    began = time.perf_counter()
    for start in starts:
        cells = Path(f"{row}/.range/e:{start:07}../.limit/10/.row.json").read_text()
        if cells.count('"e:') != 10:
            raise RuntimeError(f"these are not ten cells: {cells}")
    return (time.perf_counter() - began) / READS * 1e6


def compare_wide_rows(stage: Stage) -> None:
    sizes = {OURS: max(stage.sized(1_000_000), SMALL), "on a thousand": SMALL}
    work = stage.work(f"ten cells, of {sizes[OURS]:,} columns", "µs", ("on a thousand",), 0.5)
    with stage.scratch() as scratch, mounted(OURS, scratch / "data") as mount:
        table = mount.namespace / "t"
        table.mkdir()
        for side, columns in sizes.items():
            for first in range(0, columns, CELLS_IN_A_LINE):
                part = range(first, min(first + CELLS_IN_A_LINE, columns))
                cells = "".join(f',"e:{column:07}":"value"' for column in part)
                (table / ".import.jsonl").write_text(f'{{"key":"{side}"{cells}}}\n')
        for side in stage.turns(*sizes):
            work.add(ten_cells_micros(table / side, sizes[side]), side)


def measure(stage: Stage) -> None:
    measure_many_groups(stage)
    compare_wide_rows(stage)
