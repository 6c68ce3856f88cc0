"""What user.bloom and user.compression do, beside the same table without them."""

import os
from pathlib import Path

from results import OURS
from stage import Shape, Stage, megabytes, mounted, run, seconds
from tables import load, samples

WITHOUT = "without"


def evict(store: Path) -> None:
    with (store / "data.mdb").open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def measure_bloom(stage: Stage) -> None:
    shape = Shape(stage.sized(1_000_000), 8)
    for side in (OURS, WITHOUT):
        with mounted(OURS, stage.directory / side) as mount:
            load(mount.namespace / "t", shape)
            os.setxattr(mount.namespace / "t", "user.bloom", b"row" if side == OURS else b"none")
    for side in stage.turns(OURS, WITHOUT):
        evict(stage.directory / side)
        with mounted(OURS, stage.directory / side) as mount:
            micros = shape.micros("absent", mount.namespace / "t")
            read = int(mount.proc_file("io").partition("\nread_bytes:")[2].split()[0])
        stage.work("bloom: an absent row, nothing cached", "µs", (WITHOUT,)).add(micros, side)
        stage.work("bloom: read from disk for 1,000", "MB", (WITHOUT,)).add(read / 1e6, side)


def measure_compression(stage: Stage, text: Path) -> None:
    for side in stage.turns(OURS, WITHOUT):
        with stage.scratch() as scratch:
            for name, script in (("write", 'mkdir "$1"; cp "$2" "$1"/d:'), ("read", 'cat "$1"/d:')):
                with mounted(OURS, scratch / "db") as mount:
                    table = mount.namespace / "t"
                    table.mkdir(exist_ok=True)
                    os.setxattr(table, "user.compression", b"zstd" if side == OURS else b"none")
                    work = stage.work(f"zstd: {name} a CSV file as a cell", "s", (WITHOUT,))
                    work.add(seconds(script, table / "r", text), side)
                    run("cmp", text, table / "r/d:")
            size = megabytes(scratch / "db/data.mdb")
            stage.work("zstd: disk used", "MB", (WITHOUT,)).add(size, side)


def measure(stage: Stage) -> None:
    measure_bloom(stage)
    for sample in samples(stage):
        measure_compression(stage, sample.csv)
