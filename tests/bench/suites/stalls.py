"""The longest that a read and a write in another table wait during each bulk operation."""

import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from results import OURS
from stage import WIDEFS, Shape, Stage, mounted, shell
from tables import load

SMALL = Shape(100)
PAUSE_SECONDS = 0.001
# With their cells, several times as many names as the daemon lets the kernel keep.
WALKED_ROWS = 300_000
WALK = """cd "$1"; ls "$2" | xargs sh -c 'find "$@" -ls' find >/dev/null"""

# Each gets the program as $1, the table as $2 and its rows in CSV as $3. They run in this order.
OPERATIONS = {
    "an import": '"$1" import "$2" "$3"',
    "an export": 'cat "$2/.rows.csv"',
    "an update": '"$1" update "$2" d:c0=new',
    "an index build": 'mkdir "$2/.index/d:c0"; ls "$2/.index/d:c0"; rmdir "$2/.index/d:c0"',
    "a dry run": '"$1" delete "$2" --force --dry-run',
}
OPERATIONS_AFTER_A_FIND = {
    "a small import": 'head -n 300 "$3" | sed "2,\\$s/$/x/" >"$2/.import.csv"',
    "a change of settings": 'setfattr -n user.ttl -v 1d "$2"',
    "a delete": '"$1" delete "$2" --force',
}


def read(table: Path, number: int) -> None:
    (table / f"{number % SMALL.rows:07}/d:c0").read_bytes()


def write(table: Path, number: int) -> None:
    (table / f"{number % SMALL.rows:07}/d:c1").write_text(f"{number}\n")


def write_and_sync(table: Path, number: int) -> None:
    with (table / f"{number % SMALL.rows:07}/d:c2").open("wb", buffering=0) as cell:
        cell.write(b"%d\n" % number)
        os.fsync(cell.fileno())


# With its limit in milliseconds. A sync also waits for the disk, which the bulk work keeps busy.
PROBES = {"read": (read, 50), "write": (write, 100), "synced write": (write_and_sync, None)}


def longest_call(call: Callable[[Path, int], None], table: Path, done: threading.Event) -> float:
    longest, number = 0.0, 0
    while number == 0 or not done.wait(PAUSE_SECONDS):
        start = time.perf_counter()
        call(table, number)
        longest = max(longest, time.perf_counter() - start)
        number += 1
    return longest * 1000


def probe_during(stage: Stage, name: str, small: Path, script: str, *arguments: Path) -> None:
    done = threading.Event()
    with ThreadPoolExecutor(len(PROBES)) as pool:
        results = [pool.submit(longest_call, call, small, done) for call, _ in PROBES.values()]
        try:
            shell(f"{{ {script}; }} >/dev/null 2>&1", WIDEFS, *arguments)
        finally:
            done.set()
    for (kind, (_, limit)), result in zip(PROBES.items(), results):
        title = f"longest {kind} during {name}"
        line = stage.work(title, "ms", ("limit",), 1) if limit else stage.work(title, "ms")
        line.add(result.result())
        if limit:
            line.add(limit, "limit")


def measure(stage: Stage) -> None:
    rows = stage.directory / "stalls.csv"
    count = stage.sized(3_000_000)
    shell('{ echo key,c0; seq -f %07.0f,vvvvvvvvv "$1"; } >"$2"', count, rows)
    for _ in stage.turns(OURS):
        with stage.scratch() as scratch, mounted(OURS, scratch / "db") as mount:
            small, large = mount.namespace / "small", mount.namespace / "t"
            load(small, SMALL)
            for name, script in OPERATIONS.items():
                probe_during(stage, name, small, script, large, rows)
            first_rows = large / ".limit" / str(stage.sized(WALKED_ROWS))
            shell(WALK, large, first_rows)
            stage.work("heap after a find of 300,000 rows", "MiB").add(mount.heap_mebibytes())
            for name, script in OPERATIONS_AFTER_A_FIND.items():
                probe_during(stage, f"{name}, after a find", small, script, large, rows)
    rows.unlink()
