"""What the journal costs, beside the same work with it off, and what its past costs to read."""

import os
import time
from pathlib import Path

from results import OURS
from stage import WIDEFS, Mount, Shape, Stage, expect, megabytes, mounted, seconds
from tables import Sample, samples, write_sample

OFF = "journal off"
SMALL = "small table"
TABLE = "the table"


def make_table(mount: Mount, side: str, name: str = "t") -> Path:
    table = mount.namespace / name
    table.mkdir()
    if side == OFF:
        os.setxattr(table, "user.journal", b"0")
    return table


def measure_writes(stage: Stage, shape: Shape) -> None:
    for side in stage.turns(OURS, OFF):
        with stage.scratch() as scratch, mounted(OURS, scratch / "db") as mount:
            table = make_table(mount, side)
            shape.micros("mkdir", table)
            for name in ("create", "overwrite"):
                work = stage.work(f"journal: {name} a cell", "µs", (OFF,), 1 / 1.05)
                work.add(shape.micros("write", table), side)


def measure_bulk(stage: Stage, sample: Sample) -> None:
    for side in stage.turns(OURS, OFF):
        with stage.scratch() as scratch, mounted(OURS, scratch / "db") as mount:
            table = make_table(mount, side)

            def add(name: str, unit: str, value: float, most: float | None) -> None:
                goal = None if most is None else 1 / most
                stage.work(f"journal: {name}", unit, (OFF,), goal).add(value, side)

            def command(words: str) -> float:
                return seconds(f'"$1" {words} 2>&1', WIDEFS, table)

            add("import new rows", "s", sample.import_into(OURS, table), 1.1)
            add("disk used by them", "MB", megabytes(scratch / "db/data.mdb"), 1.1)
            add("update an eighth", "s", command('update "$2" --where d:kind=pro d:city=x'), 1.5)
            add("update every row", "s", command('update "$2" d:price=1'), 1.5)
            add("delete an eighth", "s", command('delete "$2" --where d:kind=gold'), None)


def change_rows(stage: Stage, table: Path, sample: Sample, count: int) -> None:
    keys = (sample.form.key(number * (sample.rows // count)) for number in range(count))
    changes = stage.directory / "changes.csv"
    changes.write_text("key,kind\n" + "".join(f"{key},changed\n" for key in keys))
    seconds('"$1" import "$2" "$3" 2>&1', WIDEFS, table, changes)


def measure_past_of(stage: Stage, table: Path, side: str, sample: Sample) -> None:
    """The same thousand changes in a table of any size."""
    changed = min(1000, sample.rows)

    def add(name: str, value: float) -> None:
        stage.work(f"journal: {name}", "ms", (SMALL,)).add(value * 1000, side)

    start = time.perf_counter()
    (table / ".snapshots/s").mkdir()
    add("take a snapshot", time.perf_counter() - start)
    change_rows(stage, table, sample, changed)
    diff = '"$1" diff "$2" s --format jsonl || (($? == 1))'
    add("diff 1,000 changed rows", seconds(diff, WIDEFS, table, lines=changed))
    add("undo them", seconds('"$1" undo "$2" 2>&1', WIDEFS, table))
    seconds('"$1" undo "$2" 2>&1', WIDEFS, table)
    add("restore them", seconds('"$1" restore "$2" s 2>&1', WIDEFS, table))
    expect(0, 'cat "$1/.where/d:kind=changed/.count"', table)
    (table / ".snapshots/s").rmdir()


def measure_scans(stage: Stage, table: Path, sample: Sample) -> None:
    (table / ".snapshots/s").mkdir()
    change_rows(stage, table, sample, max(1, sample.rows // 100))
    scans = (
        ("export", '"$1" export "$2" --format csv'),
        ("filter", 'cat "$2/.where/d:city=city30/.count"'),
    )
    for side in stage.turns(OURS, TABLE):
        path = table / ".snapshots/s" if side == OURS else table
        for name, script in scans:
            # A commit, so that nothing is served from an earlier round.
            os.utime(table / sample.some_key())
            work = stage.work(f"journal: {name} a snapshot, 1% changed", "s", (TABLE,), 1 / 1.5)
            work.add(seconds(script, WIDEFS, path), side)


def measure_past(stage: Stage, sample: Sample) -> None:
    sizes = {OURS: sample, SMALL: write_sample(stage.directory / "few.csv", sample.form, 1000)}
    with stage.scratch() as scratch, mounted(OURS, scratch / "db") as mount:
        tables = {OURS: mount.namespace / "large", SMALL: mount.namespace / "small"}
        for side, table in tables.items():
            sizes[side].import_into(OURS, table)
        for side in stage.turns(OURS, SMALL):
            measure_past_of(stage, tables[side], side, sizes[side])
        measure_scans(stage, tables[OURS], sample)


def measure(stage: Stage) -> None:
    for sample in samples(stage):
        measure_writes(stage, Shape.drawn(sample.form.seed, stage.sized(10_000)))
        measure_bulk(stage, sample)
        measure_past(stage, sample)
