"""How bulk work grows from one table to another of ten times as many rows."""

from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from results import OURS
from stage import WIDEFS, Mount, Stage, expect, mounted, seconds, warm
from tables import Sample, samples, write_sample

TENTH = "a tenth"
SCRIPTS = {
    "import": '"$3" import "$1" "$2" 2>&1',
    "export": 'cat "$1/.rows.csv"',
    "index build": 'mkdir "$1/.index/d:email"; cat "$1/.index/d:email/.limit/1/.count"',
}


def seconds_and_heap(mount: Mount, script: str, csv: Path) -> tuple[float, float]:
    heap = 0.0
    with ThreadPoolExecutor() as pool:
        timing = pool.submit(seconds, script, mount.namespace / "t", csv, WIDEFS)
        while wait([timing], timeout=0.02).not_done:
            heap = max(heap, mount.heap_mebibytes())
    return timing.result(), heap


def compare(stage: Stage, sizes: dict[str, Sample]) -> None:
    for side in stage.turns(*sizes):
        with stage.scratch() as scratch, mounted(OURS, scratch / "db") as mount:
            for name, script in SCRIPTS.items():
                warm(scratch / "db", sizes[side].csv)
                time, heap = seconds_and_heap(mount, script, sizes[side].csv)
                stage.work(f"{name} of ten times the rows", "s", (TENTH,), 1 / 13).add(time, side)
                stage.work(f"{name} of ten times the rows: peak heap", "MiB").add(heap, side)
            expect(sizes[side].rows + 1, 'wc -l <"$1/.rows.csv"', mount.namespace / "t")


def measure(stage: Stage) -> None:
    for sample in samples(stage):
        large = write_sample(stage.directory / "large.csv", sample.form, 10 * sample.rows)
        compare(stage, {TENTH: sample, OURS: large})
