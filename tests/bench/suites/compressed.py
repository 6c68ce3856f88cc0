"""Imports of compressed files, beside decompressing and importing on their own."""

from dataclasses import replace
from pathlib import Path

from results import OURS
from stage import Stage, expect, mounted, seconds, shell
from tables import Sample, samples

# The lower levels keep the setup short, and are no faster to decompress.
TOOLS = ("gzip", "zstd", "xz -1", "bzip2")
LONGER = "the longer of the two alone"


def time_import(stage: Stage, sample: Sample) -> float:
    with stage.scratch() as scratch, mounted(OURS, scratch / "db") as mount:
        took = sample.import_into(OURS, mount.namespace / "t")
        expect(sample.rows, 'cat "$1/.count"', mount.namespace / "t")
        return took


def compare(stage: Stage, sample: Sample, tool: str) -> None:
    name = tool.split()[0]
    packed = replace(sample, csv=Path(f"{sample.csv}.{name}"))
    shell(f'{tool} -c <"$1" >"$2"', sample.csv, packed.csv)
    work = stage.work(f"import CSV from {name}", "s", (LONGER,), 1 / 1.2)
    for side in stage.turns(OURS, LONGER):
        if side == OURS:
            work.add(time_import(stage, packed))
        else:
            unpacking = seconds(f'{name} -d <"$1"', packed.csv)
            work.add(max(unpacking, time_import(stage, sample)), side)


def measure(stage: Stage) -> None:
    for sample in samples(stage):
        for tool in TOOLS:
            compare(stage, sample, tool)
