"""Imports, and changes to many rows, beside the sqlite3 and duckdb commands."""

import random
from pathlib import Path

from results import OURS
from stage import DUCKDB, SQLITE, WIDEFS, Stage, expect, megabytes, mounted, seconds, shell
from tables import Sample, samples

DIGEST = "tr -d '\\r' | md5sum"
IMPORT_GOALS: dict[str, float | None] = {DUCKDB: 3, SQLITE: 2}
# For each, the goal, the command of widefs, and the SQL. They run in this order on one table.
CHANGES = {
    "update an eighth": (
        2,
        '"$3" update "$1" --where d:kind=pro d:city=elsewhere 2>&1',
        "update t set city='elsewhere' where kind='pro';",
    ),
    "update every row": (2, '"$3" update "$1" d:price=1.25 2>&1', "update t set price=1.25;"),
    # Both sides survive a killed process, and neither syncs each.
    "increments, each a commit": (
        None,
        'cat "$2.jsonl" >"$1/.mutate"',
        ".read $2.sql",
    ),
    "delete half": (
        2,
        '"$3" delete "$1" --where "d:score<500000" 2>&1',
        "delete from t where score<500000;",
    ),
}


def write_increments(stem: Path, sample: Sample) -> None:
    numbers = random.Random(2).sample(range(sample.rows), sample.rows // 10)
    keys = [sample.form.key(number) for number in numbers]
    stem.with_suffix(".jsonl").write_text(
        "".join(f'{{"key":"{key}","incr":{{"d:score":1}}}}\n' for key in keys)
    )
    stem.with_suffix(".sql").write_text(
        "pragma journal_mode=wal; pragma synchronous=normal;\n"
        + "".join(f"update t set score=score+1 where key='{key}';\n" for key in keys)
        + "pragma journal_mode=delete;\n"
    )


def add_import(stage: Stage, side: str, took: float, *files: Path) -> None:
    stage.add_beside("import CSV", "s", IMPORT_GOALS, side, took)
    stage.work("disk used", "MB", (SQLITE,), 1 / 1.15).add(megabytes(*files), side)


def time_sqlite(stage: Stage, scratch: Path, sample: Sample, increments: Path) -> str:
    database = scratch / "db"
    # Without a rowid, the table is stored once, in key order, which is its smallest form.
    took = sample.import_into(SQLITE, database, "without rowid")
    add_import(stage, SQLITE, took, database)
    for name, (goal, _, sql) in CHANGES.items():
        took = seconds(f'sqlite3 "$1" "{sql}"', database, increments)
        stage.work(name, "s", (SQLITE,), goal).add(took, SQLITE)
    query = "select key, score, city, price from t"
    return shell(f'sqlite3 -csv "$1" "{query}" | {DIGEST}', database)


def time_widefs(stage: Stage, scratch: Path, sample: Sample, increments: Path) -> str:
    with mounted(OURS, scratch / "db") as mount:
        table = mount.namespace / "t"
        took = sample.import_into(OURS, table)
        add_import(stage, OURS, took, *(scratch / "db").iterdir())
        for name, (goal, script, _) in CHANGES.items():
            stage.work(name, "s", (SQLITE,), goal).add(seconds(script, table, increments, WIDEFS))
        view = table / ".columns/d:score,d:city,d:price"
        return shell(f'tail -n +2 "$1/.rows.csv" | {DIGEST}', view)


def compare_changes(stage: Stage, sample: Sample) -> None:
    increments = stage.directory / "increments"
    write_increments(increments, sample)
    digests = set()
    for side in stage.turns(OURS, SQLITE, DUCKDB):
        with stage.scratch() as scratch:
            if side == DUCKDB:
                took = sample.import_into(DUCKDB, scratch / "db")
                add_import(stage, DUCKDB, took, scratch / "db")
            else:
                work = time_widefs if side == OURS else time_sqlite
                digests.add(work(stage, scratch, sample, increments))
    if len(digests) != 1:
        raise RuntimeError("the import and the changes left different tables")


def time_other_imports(stage: Stage, sample: Sample) -> None:
    """One round of each."""
    with stage.scratch() as scratch, mounted(OURS, scratch / "db") as mount:
        table, database, file = mount.namespace / "t", scratch / "sqlite", scratch / "file"
        sample.import_into(OURS, table)
        sample.import_into(SQLITE, database, "without rowid")

        def time_copy(format_: str) -> float:
            copy = mount.namespace / format_
            shell('"$1" export "$2" "$3" --format "$4"', WIDEFS, table, file, format_)
            took = seconds('"$1" import "$2" "$3" 2>&1', WIDEFS, copy, file)
            expect(sample.rows + 1, 'wc -l <"$1/.rows.csv"', copy)
            return took

        work = stage.work("import a dump", "s", (SQLITE,))
        work.add(time_copy("dump"))
        shell('sqlite3 "$1" .dump >"$2"', database, file)
        work.add(seconds('sqlite3 "$1.copy" <"$2"', database, file), SQLITE)
        stage.work("import JSON Lines", "s").add(time_copy("jsonl"))
        stage.work("import CSV over the same rows", "s").add(sample.import_into(OURS, table))


def measure(stage: Stage) -> None:
    for sample in samples(stage):
        compare_changes(stage, sample)
        time_other_imports(stage, sample)
