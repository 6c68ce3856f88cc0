"""Work that reads a whole table, beside the sqlite3 and duckdb commands."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from results import OURS
from stage import DUCKDB, SQLITE, WIDEFS, Stage, expect, mounted, run, seconds, shell, warm
from tables import Sample, samples

Goals = dict[str, float | None]


@dataclass
class Question:
    name: str
    file: str
    sql: str
    goals: Goals
    # Where DuckDB spells it differently.
    duckdb_sql: str = ""


def filter_questions(name: str, condition: str, where: str, duckdb_where: str) -> list[Question]:
    return [
        Question(
            f"{what} where {name}",
            f".where/{condition}/{file}",
            f"select {select} from t where {where}",
            {SQLITE: 2, DUCKDB: 1},
            f"select {select} from t where {duckdb_where or where}",
        )
        for what, file, select in (("count", ".count", "count(*)"), ("rows", ".rows.csv", "*"))
    ]


PATTERN = "'^[a-f].*77@'"
QUESTIONS = (
    Question("count a table", ".count", "select count(*) from t", {DUCKDB: 2}),
    *filter_questions("a range holds 40%", "d:score>600000", "score>600000", ""),
    *filter_questions(
        "two tests pass 0.1%", "d:city=city17 and d:score>1000", "city='city17' and score>1000", ""
    ),
    *filter_questions(
        "a regex matches",
        f"d:email ~ {PATTERN}",
        f"email regexp {PATTERN}",
        f"regexp_matches(email, {PATTERN})",
    ),
    Question(
        "top ten",
        ".sort/d:score desc/.limit/10/.rows.csv",
        "select * from t order by score desc, key limit 10",
        {SQLITE: 2, DUCKDB: None},
    ),
    Question(
        "full sort",
        ".sort/d:score/.rows.csv",
        "select * from t order by score, key",
        {SQLITE: 1.5, DUCKDB: None},
    ),
    Question(
        "sum by group",
        ".group/d:city/.totals/sum(d:price)/.rows.csv",
        "select city, sum(price) from t group by city order by city",
        {SQLITE: 5, DUCKDB: None},
    ),
)


@dataclass
class Loaded:
    """One table in widefs and in each peer."""

    sample: Sample
    table: Path
    # The store, and each peer's file.
    databases: dict[str, Path]
    # Where results are written.
    output: Path

    def timer(self, side: str, script: str, *more: str) -> Callable[[], float]:
        """The script has the table or database as $1, the output as $2, and widefs as $3."""

        def time_once() -> float:
            shell('rm -rf "$1"', self.output)
            # A commit, so that a file is made afresh.
            os.utime(self.table / self.sample.some_key())
            warm(self.databases[side])
            source = self.table if side == OURS else self.databases[side]
            return seconds(script, source, self.output, WIDEFS, *more)

        return time_once


def ask(stage: Stage, loaded: Loaded, question: Question) -> None:
    query = '-csv -noheader -readonly "$1" "$4"'
    sql = {SQLITE: question.sql, DUCKDB: question.duckdb_sql or question.sql}
    timers = {OURS: loaded.timer(OURS, 'cat "$1/$4"', question.file)}
    for peer in question.goals:
        timers[peer] = loaded.timer(peer, f"{peer} {query}", sql[peer])
    stage.race(question.name, timers, question.goals)

    is_ordered = "order by" in question.sql
    keys = f"cut -d, -f1 | tr -d '\"' | {'cat' if is_ordered else 'LC_ALL=C sort'} | cksum"
    wanted = shell(f"sqlite3 {query} | {keys}", loaded.databases[SQLITE], "", "", question.sql)
    first_line = 1 if question.file.endswith(".count") else 2
    expect(wanted.strip(), f'tail -n +{first_line} "$1" | {keys}', loaded.table / question.file)


def compare_exports(stage: Stage, loaded: Loaded) -> None:
    copy = loaded.timer(DUCKDB, """duckdb -readonly "$1" "copy t to '$2' (format csv)" """)
    exports: dict[str, tuple[str, Goals, str]] = {
        "widefs export": ('"$3" export "$1" "$2" --format csv', {DUCKDB: 2}, ""),
        "cat .rows.csv": (
            'cat "$1/.rows.csv" >"$2"',
            {DUCKDB: 1, SQLITE: 2},
            'sqlite3 -csv -header "$1" "select * from t" >"$2"',
        ),
        "export JSON": (
            '"$3" export "$1" --format jsonl >"$2"',
            {SQLITE: None},
            'sqlite3 -json "$1" "select * from t" >"$2"',
        ),
        "export a dump": (
            '"$3" export "$1" --format dump >"$2"',
            {SQLITE: 2},
            'sqlite3 "$1" .dump >"$2"',
        ),
        "backup": ('"$3" backup "$1/../.." "$2" 2>&1', {SQLITE: 1}, 'sqlite3 "$1" ".backup $2"'),
    }
    for name, (ours, goals, sqlite) in exports.items():
        peers = {DUCKDB: copy, SQLITE: loaded.timer(SQLITE, sqlite)}
        timers = {OURS: loaded.timer(OURS, ours)} | {peer: peers[peer] for peer in goals}
        stage.race(name, timers, goals)
    expect(loaded.sample.rows + 1, '"$2" export "$1" | wc -l', loaded.table, WIDEFS)


def await_quiet(root: Path) -> None:
    """Outwaits the reclaiming of a dropped index, which would slow whatever is timed next."""
    commits, before = "", None
    while commits != before:
        time.sleep(0.3)
        commits, before = run("grep", "^widefs_commits_total", root / ".stats"), commits
    time.sleep(1)


def time_our_build(loaded: Loaded, column: str) -> float:
    index = loaded.table / ".index" / f"d:{column}"
    took = seconds('mkdir "$1"; cat "$1/.limit/1/.count"', index)
    expect(loaded.sample.rows, 'cat "$1/.count"', index)
    index.rmdir()
    await_quiet(loaded.table.parents[1])
    return took


def time_sqlite_build(loaded: Loaded, column: str) -> float:
    # It sorts faster with its usual, small cache.
    build = f"pragma cache_size = -2000; create index i on t ({column})"
    took = seconds('sqlite3 "$1" "$2"', loaded.databases[SQLITE], build)
    run(SQLITE, loaded.databases[SQLITE], "drop index i")
    return took


def measure(stage: Stage) -> None:
    for sample in samples(stage):
        with stage.scratch() as scratch, mounted(OURS, scratch / OURS) as mount:
            databases = {side: scratch / side for side in (OURS, SQLITE, DUCKDB)}
            loaded = Loaded(sample, mount.namespace / "t", databases, scratch / "output")
            for side, target in {**databases, OURS: loaded.table}.items():
                sample.import_into(side, target)
            for question in QUESTIONS:
                ask(stage, loaded, question)
            compare_exports(stage, loaded)
            for column, kind in (("city", "few words"), ("score", "integers"), ("email", "text")):
                timers: dict[str, Callable[[], float]] = {
                    OURS: partial(time_our_build, loaded, column),
                    SQLITE: partial(time_sqlite_build, loaded, column),
                }
                stage.race(f"build an index on {kind}", timers, {SQLITE: 2})
