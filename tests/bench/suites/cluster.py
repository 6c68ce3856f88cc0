"""A mount on a cluster beside libmongoc alone. Run it under tests/with-cluster."""

import os
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from results import OURS
from stage import BUILD, WIDEFS, Shape, Stage, mounted, run, seconds

BARE = "libmongoc"
BARE_DRIVER = BUILD / "tests/bench/bare_driver"
# So few that the kernel still trusts their names when it comes back to them.
RECENT_ROWS = 100
FOLLOWER = BUILD / "tests/bench/bench_follower"
PROXY = Path(__file__).resolve().parents[2] / "cluster/proxy.py"
DELAY_MS = 10
ONE_CLIENT = "one client"


def write_csv(path: Path, rows: int) -> None:
    with path.open("w") as file:
        file.write("key,d:c0\n")
        file.writelines(f"{row:07},{os.urandom(50).hex()[1:]}\n" for row in range(rows))


def measure_ours(stage: Stage, uri: str, rows: int, few: int) -> dict[str, float]:
    with stage.scratch() as scratch, mounted(OURS, scratch / "data", uri) as mount:
        table = mount.namespace / "t"
        write_csv(scratch / "rows.csv", rows)
        load = seconds('"$1" import "$2" "$3" 2>&1', WIDEFS, table, scratch / "rows.csv")
        cells, recent = Shape(few, columns=1), Shape(RECENT_ROWS, columns=1)
        return {
            "load": load * 1e6 / rows,
            "scan": seconds('cat "$1/.rows.csv"', table) * 1e6 / rows,
            "first": cells.micros("read", table),
            "any": Shape(rows, columns=1).micros("point", table),
            "again": [recent.micros("read", table) for _ in range(2)][1],
            "write": cells.micros("write", table),
        }


def measure_bare(uri: str, rows: int, few: int) -> dict[str, float]:
    works = (
        ("load", "load", rows),
        ("scan", "scan", rows),
        ("first", "read", few),
        ("any", "read", few),
        ("again", "read", few),
        ("write", "write", few),
    )
    return {name: float(run(BARE_DRIVER, uri, verb, count)) for name, verb, count in works}


def new_store(router: str) -> str:
    return f"{router}/bench-{uuid.uuid4().hex}"


@contextmanager
def delayed(router: str, directory: Path) -> Iterator[str]:
    """The URI of a proxy that delays each of the router's replies."""
    with subprocess.Popen([sys.executable, "-B", PROXY, router, directory, str(DELAY_MS)]) as proxy:
        try:
            while not (directory / "uri").exists():
                if proxy.poll() is not None:
                    raise RuntimeError("the proxy did not start")
                time.sleep(0.01)
            yield (directory / "uri").read_text()
        finally:
            proxy.terminate()


def busy_and_all_ticks() -> tuple[int, int]:
    ticks = [int(word) for word in Path("/proc/stat").read_text().split()[1:9]]
    return sum(ticks) - ticks[3] - ticks[4], sum(ticks)


def measure_clients(stage: Stage, router: str, place: str, rows: int, goal: float | None) -> None:
    """Each client has rows of its own."""
    with stage.scratch() as scratch, mounted(OURS, scratch / "data", new_store(router)) as mount:
        table = mount.namespace / "t"
        write_csv(scratch / "rows.csv", rows)
        seconds('"$1" import "$2" "$3" 2>&1', WIDEFS, table, scratch / "rows.csv")
        for operation in ("read", "write"):
            name = f"cluster, {place}: {operation} a cell"
            times = stage.work(f"{name}, eight clients", "µs", (ONE_CLIENT,), goal)
            cores = stage.work(f"{name}, use of the cores with eight clients", "%", (ONE_CLIENT,))
            for side in stage.turns(OURS, ONE_CLIENT):
                clients = 8 if side == OURS else 1
                shape = Shape(rows if side == OURS else max(rows // 4, 1), columns=1)
                # The kernel forgets the names of the last turn.
                time.sleep(0.5)
                busy, total = busy_and_all_ticks()
                times.add(shape.micros(operation, table, clients), side)
                later_busy, later_total = busy_and_all_ticks()
                cores.add(100 * (later_busy - busy) / max(later_total - total, 1), side)


def measure_follower(stage: Stage, router: str) -> None:
    lag = stage.work("cluster: a change reaches a follower on another mount", "ms")
    uri = new_store(router)
    with stage.scratch() as scratch, mounted(OURS, scratch / "data", uri) as writer:
        (writer.namespace / "t/r").mkdir(parents=True)
        (writer.namespace / "t/r/d:c").write_text("first")
        with mounted(OURS, scratch / "data", uri) as reader:
            feed = reader.namespace / "t/.changes/.follow.jsonl"
            for side in stage.turns(OURS):
                lag.add(float(run(FOLLOWER, writer.namespace / "t/r/d:c", feed, 5)) / 1000, side)


def measure(stage: Stage) -> None:
    router = os.environ.get("WIDEFS_CLUSTER") or sys.exit("run this under tests/with-cluster")
    measure_beside_driver(stage, router)
    measure_clients(stage, router, "loopback", stage.sized(800), None)
    with stage.scratch() as scratch, delayed(router, scratch) as slow_router:
        measure_clients(stage, slow_router, f"{DELAY_MS} ms away", stage.sized(160), 3)
    measure_follower(stage, router)


def measure_beside_driver(stage: Stage, router: str) -> None:
    rows, few = max(stage.sized(100_000), RECENT_ROWS), stage.sized(500)
    names = {
        "again": "read a cell whose name the kernel has",
        "first": "look up the next row and a cell, and read it",
        "any": "look up any row and a cell, and read it",
        "write": "look up a row and a cell, and overwrite it",
        "scan": "scan, for each row",
        "load": "import, for each row",
    }
    lines = {
        key: stage.work(f"cluster: {name}", "µs", (BARE,), None if key == "load" else 0.5)
        for key, name in names.items()
    }
    for side in stage.turns(OURS, BARE):
        uri = new_store(router)
        if side == OURS:
            times = measure_ours(stage, uri, rows, few)
        else:
            times = measure_bare(uri, rows, few)
        for name, line in lines.items():
            line.add(times[name], side)
