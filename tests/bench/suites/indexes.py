"""What an index costs to use and to keep."""

import os
import random
import time
from collections import Counter
from pathlib import Path

from drawn import MOST_SCORE
from results import OURS
from stage import Stage, mounted, seconds, shell
from tables import Sample, samples, write_sample

SMALL = "on a thousand"
PLAIN = "no index"
LOOKUPS = 2000


def lookup_micros(table: Path) -> float:
    column = shell('tail -n +2 "$1/.columns/d:score/.rows.csv" | cut -d, -f2', table)
    counts = Counter(column.split())
    scores = random.choices(list(counts), k=LOOKUPS)
    start = time.perf_counter()
    for score in scores:
        if len(os.listdir(f"{table}/.where/d:score={score}")) != counts[score]:
            raise RuntimeError(f"the wrong rows have the score {score}")
    return (time.perf_counter() - start) / LOOKUPS * 1e6


def overwrite_micros(table: Path, sample: Sample) -> float:
    """Each write has a new value, so that it moves the row's entry."""
    keys = (sample.form.key(random.randrange(sample.rows)) for _ in range(5 * LOOKUPS))
    cells = [f"{table}/{key}/d:score" for key in keys]
    start = time.perf_counter()
    for cell in cells:
        descriptor = os.open(cell, os.O_WRONLY | os.O_TRUNC)
        os.write(descriptor, b"%d\n" % random.randrange(MOST_SCORE))
        os.close(descriptor)
    return (time.perf_counter() - start) / len(cells) * 1e6


def measure(stage: Stage) -> None:
    for sample in samples(stage):
        with stage.scratch() as scratch, mounted(OURS, scratch / "data") as mount:
            tables = {side: mount.namespace / side.split()[-1] for side in (OURS, SMALL, PLAIN)}
            few = write_sample(scratch / "few.csv", sample.form, 1000)
            for side, table in tables.items():
                (few if side == SMALL else sample).import_into(OURS, table)
                if side != PLAIN:
                    seconds('mkdir "$1"; cat "$1/.limit/1/.count"', table / ".index/d:score")
            work = stage.work("an indexed lookup", "µs", (SMALL,), 0.5)
            for side in stage.turns(OURS, SMALL):
                work.add(lookup_micros(tables[side]), side)
            work = stage.work("overwrite an indexed cell", "µs", (PLAIN,), 0.8)
            for side in stage.turns(OURS, PLAIN):
                work.add(overwrite_micros(tables[side], sample), side)
