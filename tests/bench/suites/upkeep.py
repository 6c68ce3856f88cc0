"""What bulk work leaves behind: the daemon's heap, and the space that a compaction returns."""

import subprocess
import time
from pathlib import Path

from drawn import DrawnTable
from results import OURS
from stage import WIDEFS, Mount, Shape, Stage, megabytes, mounted, seconds, shell
from tables import USUAL_BYTES, Sample, load, write_sample

REST_SECONDS = 2.2
# These run in this order, on one table.
JOBS = {
    "an import": '"$3" import "$1" "$2"',
    "an index build": 'mkdir "$1/.index/d:email"; ls "$1/.index/d:email/x" || true',
    "a sort": 'cat "$1/.sort/d:email/.rows.csv"',
    "a grouping": 'cat "$1/.group/d:email/.rows.csv"',
    "an export": '"$3" export "$1"',
    "a large .mutate": 'cat "$2.jsonl" >"$1/.mutate"',
    "an update": '"$3" update "$1" d:price=1.25',
    "a delete": '"$3" delete "$1" --where "d:score<500000"',
    "an undo": '"$3" undo "$1"',
}
PROBE = Shape(1000, 1)


def write_mutations(sample: Sample) -> None:
    keys = (sample.form.key(number * 611953 % sample.rows) for number in range(sample.rows // 5))
    lines = (f'{{"key":"{key}","put":{{"d:city":"elsewhere"}}}}\n' for key in keys)
    Path(f"{sample.csv}.jsonl").write_text("".join(lines))


def await_rest(mount: Mount) -> None:
    """Outwaits the last flush, the reclaiming, and the trim that follows them."""
    used, since = mount.cpu_seconds(), time.monotonic()
    while time.monotonic() - since < REST_SECONDS:
        time.sleep(0.1)
        if mount.cpu_seconds() > used + 0.015:
            used, since = mount.cpu_seconds(), time.monotonic()


def measure_heap(stage: Stage, sample: Sample, mount: Mount) -> None:
    for name, script in JOBS.items():
        shell(f"{{ {script}; }} >/dev/null 2>&1", mount.namespace / "t", sample.csv, WIDEFS)
        await_rest(mount)
        stage.work(f"heap at rest, after {name}", "MiB").add(mount.heap_mebibytes())


def longest_write_during(command: list[str], table: Path) -> float:
    longest = 0.0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            start = time.perf_counter()
            (table / "0000000/d:c0").write_text("v")
            longest = max(longest, time.perf_counter() - start)
            time.sleep(0.001)
    if process.returncode != 0:
        raise RuntimeError("the compaction failed")
    return longest


def measure_compaction(stage: Stage, store: Path, mount: Mount) -> None:
    point = mount.namespace.parent
    stage.work("disk used after all that", "MB").add(megabytes(store / "data.mdb"))
    stage.work("compact while mounted", "s").add(seconds('"$2" compact "$1"', point, WIDEFS))
    stage.work("disk used after it", "MB").add(megabytes(store / "data.mdb"))
    load(mount.namespace / "probe", PROBE)
    command = [str(WIDEFS), "compact", str(point)]
    longest = longest_write_during(command, mount.namespace / "probe")
    stage.work("the longest write during a compaction", "ms").add(1000 * longest)


def measure(stage: Stage) -> None:
    """One table is enough, since no figure here is set beside a peer's."""
    form = DrawnTable(stage.seeds[0])
    rows = round(stage.sized(USUAL_BYTES) / form.line_size())
    sample = write_sample(stage.directory / "sample.csv", form, rows)
    write_mutations(sample)
    with stage.scratch() as scratch, mounted(OURS, scratch / "db") as mount:
        measure_heap(stage, sample, mount)
        measure_compaction(stage, scratch / "db", mount)
