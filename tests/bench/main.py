"""Times widefs beside its peers, taking turns, and prints medians and ratios."""

import argparse
import importlib
import random
import resource
import tempfile
from pathlib import Path

from drawn import DrawnTable
from publish import publish
from results import HEADER, OURS, table_line
from stage import BUILD, SIDES, Stage

# Each is a module in suites/ with a function measure(stage).
SUITES = (
    "cells",
    "durable",
    "large",
    "mapped",
    "trees",
    "listing",
    "scale",
    "moves",
    "latency",
    "followers",
    "storage",
    "scans",
    "indexes",
    "analysis",
    "bulk",
    "compressed",
    "journal",
    "turnover",
    "growth",
    "upkeep",
    "thrift",
)
# These run only when named.
EXTRA_SUITES = ("cluster", "stalls", "baseline")


def parse_arguments() -> argparse.Namespace:
    known = SUITES + EXTRA_SUITES
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(known))
    parser.add_argument("--scale", type=float, default=1, help="times the usual size of inputs")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--tables", type=int, default=3, help="how many forms of table to draw")
    parser.add_argument(
        "--seed", type=int, default=random.randrange(10**6), help="of the first; new for each run"
    )
    parser.add_argument("--alone", action="store_true", help="leave out the other filesystems")
    parser.add_argument("--directory", type=Path, default=BUILD, help="on the disk to measure")
    parser.add_argument("--publish", action="store_true", help="update docs/performance.md")
    arguments = parser.parse_args()
    for suite in set(arguments.suites) - set(known):
        parser.error(f"there is no suite {suite}")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    # passthrough_ll keeps a descriptor for each file that the kernel knows.
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    sides = (OURS,) if arguments.alone else SIDES
    seeds = range(arguments.seed, arguments.seed + arguments.tables)
    for seed in seeds:
        print(DrawnTable(seed).describe())
    print(HEADER)
    for suite in arguments.suites or SUITES:
        with tempfile.TemporaryDirectory(prefix="bench-", dir=arguments.directory) as directory:
            stage = Stage(
                Path(directory).resolve(), arguments.scale, arguments.rounds, sides, seeds
            )
            importlib.import_module(f"suites.{suite}").measure(stage)
        lines = [table_line(list(line.values())) for line in stage.works.values()]
        print(*lines, sep="\n", flush=True)
        if arguments.publish:
            publish(lines)


if __name__ == "__main__":
    main()
