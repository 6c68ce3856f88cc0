"""Work that should cost no more on much data than on little."""

import os
import time
from pathlib import Path

from results import OURS
from stage import Mount, Shape, Stage, mounted, seconds, warm
from tables import prepare

SMALL = "on a thousand"
OPERATIONS = {"point": "a point read", "first": "a listing's first entry", "range": "ten rows"}


def measure_rows(stage: Stage) -> None:
    shapes = {OURS: Shape(stage.sized(1_000_000), 1), SMALL: Shape(1000, 1)}
    for side, shape in shapes.items():
        prepare(OURS, stage.directory / side, shape)
    suffix = f", on {shapes[OURS].rows:,} rows"
    for side in stage.turns(*shapes):
        for operation, name in OPERATIONS.items():
            warm(stage.directory / side)
            start = time.perf_counter()
            with mounted(OURS, stage.directory / side) as mount:
                mounting = time.perf_counter() - start
                stage.work("mounting" + suffix, "ms").add(1000 * mounting, side)
                micros = shapes[side].micros(operation, mount.namespace / "t")
                stage.work(name + suffix, "µs", (SMALL,), 0.5).add(micros, side)


def mutate(mount: Mount, lines: str) -> None:
    (mount.namespace / "t").mkdir(exist_ok=True)
    (mount.namespace / "t/.mutate").write_text(lines)


def make_wide_row(mount: Mount, columns: int) -> None:
    for first in range(0, columns, 1000):
        cells = ",".join(f'"d:c{column}":"v"' for column in range(first, first + 1000))
        mutate(mount, f'{{"key":"0000000","put":{{{cells}}}}}\n')


def make_history(mount: Mount, versions: int) -> None:
    (mount.namespace / "t").mkdir()
    os.setxattr(mount.namespace / "t", "user.versions", str(versions).encode())
    line = '{{"key":"0000000","put":{{"d:c0":"v"}},"timestamp":{}}}\n'
    # Writes to a cell that keeps versions wait for the next millisecond, unless one is ahead.
    tomorrow = int(time.time() + 24 * 3600) * 1000
    mutate(mount, "".join(map(line.format, range(tomorrow, tomorrow + versions))))


def measure_depth(stage: Stage) -> None:
    counts = {OURS: stage.sized(1000) * 1000, SMALL: 1000}
    stores: dict[tuple[str, str], Path] = {}
    for side, count in counts.items():
        for kind, make in (("columns", make_wide_row), ("versions", make_history)):
            stores[side, kind] = stage.directory / f"{side} {kind}"
            with mounted(OURS, stores[side, kind]) as mount:
                make(mount, count)
    for side in stage.turns(*counts):
        for kind, listed in (("columns", ""), ("versions", ".versions/d:c0")):
            shape = Shape(1, counts[side] if kind == "columns" else 1)
            suffix = f", with {counts[OURS]:,} {kind}"
            warm(stores[side, kind])
            with mounted(OURS, stores[side, kind]) as mount:
                table = mount.namespace / "t"
                for operation, name in (("point", "a read"), ("change", "an overwrite")):
                    work = stage.work(name + suffix, "µs", (SMALL,), 0.5)
                    work.add(shape.micros(operation, table), side)
                if side == OURS:
                    listing = seconds('ls -U "$1"', table / "0000000" / listed)
                    stage.work("ls -U" + suffix, "s").add(listing)


def measure(stage: Stage) -> None:
    measure_rows(stage)
    measure_depth(stage)
