"""Puts tables into widefs and its peers, as fast as each allows."""

import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE

from drawn import DrawnTable
from results import OURS
from stage import DUCKDB, NATIVE, SQLITE, WIDEFS, Shape, Stage, mounted, seconds

# Tables of narrow and of wide rows then take about as long.
USUAL_BYTES = 100_000_000


@dataclass
class Sample:
    """A drawn table as a CSV file."""

    form: DrawnTable
    rows: int
    csv: Path

    def import_into(self, side: str, target: Path, options: str = "") -> float:
        """Times the import into a table of widefs, or into a new database file of a peer."""
        scripts = {
            OURS: '"$4" import "$1" "$2" 2>&1',
            SQLITE: 'sqlite3 "$1" "$3" ".import --csv --skip 1 $2 t"',
            DUCKDB: """duckdb "$1" "$3" "copy t from '$2' (header)" """,
        }
        create = f"{self.form.create_statement()} {options}"
        return seconds(scripts[side], target, self.csv, create, WIDEFS)

    def some_key(self) -> str:
        return self.form.key(0)


def write_sample(path: Path, form: DrawnTable, rows: int) -> Sample:
    form.write(path, rows)
    return Sample(form, rows, path)


def samples(stage: Stage) -> Iterator[Sample]:
    """One table for each of the run's seeds."""
    for seed in stage.draws():
        form = DrawnTable(seed)
        rows = round(stage.sized(USUAL_BYTES) / form.line_size())
        yield write_sample(stage.directory / "sample.csv", form, rows)


def load(table: Path, shape: Shape) -> None:
    """Imports rows as bench_client expects them into a mount of widefs."""
    header = ",".join(f"c{column}" for column in range(shape.columns))
    values = ("," + "v" * (shape.size - 1)) * shape.columns
    command = [str(WIDEFS), "import", str(table), "-"]
    with subprocess.Popen(command, stdin=PIPE, stderr=DEVNULL, text=True) as importer:
        assert importer.stdin is not None
        importer.stdin.write(f"key,{header}\n")
        importer.stdin.writelines(f"{row:07}{values}\n" for row in range(shape.rows))
    if importer.returncode != 0:
        raise RuntimeError(f"the import into {table} failed")


def prepare(side: str, backing: Path, shape: Shape) -> None:
    """Makes the table t in a store, or beneath a peer, that is not mounted."""
    with mounted(OURS if side == OURS else NATIVE, backing) as mount:
        table = mount.namespace / "t"
        if side == OURS:
            load(table, shape)
        else:
            table.mkdir()
            shape.micros("mkdir", table)
            shape.micros("write", table)
