"""Tables whose form is drawn from a seed, so that no code can be tuned to one of them.

Usage: drawn.py SEED ROWS FILE writes such a table as CSV, and describes it.
"""

import random
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from string import ascii_lowercase

# Queries pick one of these to get an eighth of a table.
KINDS = ("basic", "free", "gold", "guest", "plus", "pro", "staff", "trial")
CITIES = 1000
MOST_SCORE = 1_000_000
# A column takes its values from this many, which is far quicker than making each one.
POOL_SIZE = 50_000
CHUNK_ROWS = 100_000

# A prime above any count of rows. Multiplying by it scatters the numbers without repeating one.
SCATTER = 2_654_435_761


def hashed(number: int) -> str:
    """Distinct for each number, since the multiplier is odd."""
    return f"{(number + 1) * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128:032x}"


KEY_FORMS: dict[str, Callable[[int], str]] = {
    "numbers": str,
    "prefixed counters": lambda number: f"user{number:08}",
    "hashes": lambda number: hashed(number)[:16],
    "UUIDs": lambda number: "{0:.8}-{1:.4}-{2:.4}-{3:.4}-{4}".format(
        *(hashed(number)[start:] for start in (0, 8, 12, 16, 20))
    ),
    "device and time": lambda number: f"sensor-{number % 977:04}#{1_700_000_000 + number}",
}


@dataclass
class Column:
    name: str
    sql_type: str
    # As they stand in a CSV file. An empty one is a cell that the row lacks.
    pool: list[str]


def word(dice: random.Random, most: int = 10) -> str:
    return "".join(dice.choices(ascii_lowercase, k=dice.randint(3, most)))


def known_columns(dice: random.Random) -> list[Column]:
    """Every row of every table has these, so that one query suits them all."""
    size = range(POOL_SIZE)
    return [
        Column("kind", "text", list(KINDS)),
        Column("city", "text", [f"city{number}" for number in range(CITIES)]),
        Column("score", "int", [str(number) for number in range(MOST_SCORE)]),
        Column("price", "decimal(9,2)", [f"{dice.randrange(100_000) / 100:.2f}" for _ in size]),
        Column("email", "text", [f"{word(dice)}{number}@example.org" for number in size]),
    ]


def draw_column(dice: random.Random, name: str, quoted: float, empty: float) -> Column:
    words = [word(dice) for _ in range(500)]
    length = dice.choice((2, 4, 12))
    digits = dice.randint(1, 9)

    def phrase() -> str:
        chosen = dice.choices(words, k=dice.randint(2, length))
        if dice.random() < quoted:
            return '"' + dice.choice((", ", ' ""x"" ')).join(chosen) + '"'
        return " ".join(chosen)

    def date() -> str:
        return f"{dice.randint(1990, 2026)}-{dice.randint(1, 12):02}-{dice.randint(1, 28):02}"

    forms: tuple[tuple[str, Callable[[], str]], ...] = (
        ("int", lambda: str(dice.randrange(10**digits))),
        ("text", lambda: dice.choice(words)),
        ("text", lambda: f"{dice.getrandbits(64):x}"),
        ("text", date),
        ("text", phrase),
    )
    sql_type, make = dice.choice(forms)
    pool = ["" if dice.random() < empty else make() for _ in range(POOL_SIZE)]
    return Column(name, sql_type, pool)


class DrawnTable:
    def __init__(self, seed: int) -> None:
        dice = random.Random(seed)
        self.seed = seed
        self.key_form = dice.choice(list(KEY_FORMS))
        self.key = KEY_FORMS[self.key_form]
        self.is_shuffled = dice.random() < 0.6
        self.quoted = dice.choice((0, 0.05, 0.5))
        # So three seeds in a row give a narrow, a middling and a wide table, not all as sparse.
        self.empty = (0, 0.2, 0.7)[(seed + seed // 3) % 3]
        others = dice.randint(*((0, 3), (3, 8), (8, 24))[seed % 3])
        self.columns = known_columns(dice) + [
            draw_column(dice, f"c{number}", self.quoted, self.empty) for number in range(others)
        ]
        dice.shuffle(self.columns)

    def line_size(self) -> float:
        fields = (sum(map(len, column.pool)) / len(column.pool) + 1 for column in self.columns)
        return len(self.key(500_000)) + 1 + sum(fields)

    def describe(self) -> str:
        return (
            f"seed {self.seed}: keys are {self.key_form}, "
            f"{'shuffled' if self.is_shuffled else 'as they were made'}; "
            f"{len(self.columns)} columns; {self.line_size():.0f} bytes a line; "
            f"{self.empty:.0%} of other fields empty; {self.quoted:.0%} of phrases quoted"
        )

    def create_statement(self) -> str:
        columns = ", ".join(f"{column.name} {column.sql_type}" for column in self.columns)
        return f"create table t (key text primary key, {columns})"

    def write(self, path: Path, rows: int) -> None:
        dice = random.Random(self.seed)
        step = SCATTER if self.is_shuffled else 1
        with path.open("w") as file:
            print("key", *(column.name for column in self.columns), sep=",", file=file)
            for first in range(0, rows, CHUNK_ROWS):
                numbers = range(first, min(first + CHUNK_ROWS, rows))
                keys = [self.key(number * step % rows) for number in numbers]
                fields = [dice.choices(column.pool, k=len(keys)) for column in self.columns]
                file.write("\n".join(map(",".join, zip(keys, *fields))) + "\n")


if __name__ == "__main__":
    table = DrawnTable(int(sys.argv[1]))
    table.write(Path(sys.argv[3]), int(sys.argv[2]))
    print(table.describe())
