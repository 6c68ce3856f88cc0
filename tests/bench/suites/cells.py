"""Small cells, one system call at a time."""

from pathlib import Path

from results import OURS
from stage import FLOOR, FUSE_PEERS, Mount, Shape, Stage, mounted
from tables import prepare

REMOUNTED = "first read after mounting"


def take_turn(stage: Stage, side: str, backing: Path, shape: Shape, clients: int) -> None:
    suffix = f", {clients} clients" if clients > 1 else ""

    def time(mount: Mount, name: str, operation: str) -> None:
        cpu = mount.cpu_seconds() if side == OURS else 0
        micros = shape.micros(operation, mount.namespace / "t", clients)
        goal = 2.5 if (name, clients) == ("create", 1) else 2
        stage.work(name + suffix, "µs", FUSE_PEERS, goal).add(micros, side)
        if clients > 1 and name != REMOUNTED and FLOOR in stage.sides:
            stage.add_beside(name + suffix, "µs", {FLOOR: 0.9}, side, micros)
        if side == OURS and clients == 1:
            cpu = (mount.cpu_seconds() - cpu) / (shape.rows * shape.columns)
            stage.work(f"{name}: the daemon's CPU time", "µs").add(cpu * 1e6)

    with mounted(side, backing) as mount:
        (mount.namespace / "t").mkdir()
        shape.micros("mkdir", mount.namespace / "t")
        time(mount, "create", "write")
        time(mount, "overwrite", "write")
        time(mount, "first read after a write", "read")
        shape.micros("read", mount.namespace / "t")
        time(mount, "cached read", "read")
    if side != FLOOR:
        with mounted(side, backing) as mount:
            time(mount, REMOUNTED, "read")


def compare_whole_rows(stage: Stage, shape: Shape) -> None:
    """Each reads from a row that the kernel has not met since the mount."""
    peer = "a cell's first read"
    jobs = {
        "row": ("read .row.json", 1),
        "range": ("list ten rows", 1 / 1.5),
        "scan": ("read ten rows as CSV", 1 / 1.5),
    }
    with stage.scratch() as scratch:
        prepare(OURS, scratch / "data", shape)
        for operation in stage.turns("point", *jobs):
            with mounted(OURS, scratch / "data") as mount:
                micros = shape.micros(operation, mount.namespace / "t")
            for job, (name, goal) in jobs.items():
                if operation in (job, "point"):
                    side = OURS if operation == job else peer
                    stage.work(name, "µs", (peer,), goal).add(micros, side)


def measure(stage: Stage) -> None:
    for seed in stage.draws():
        shape = Shape.drawn(seed, stage.sized(3000))
        for clients in (1, 8):
            for side in stage.turns(without=shape.overtaxes()):
                with stage.scratch() as scratch:
                    take_turn(stage, side, scratch / "data", shape, clients)
        compare_whole_rows(stage, Shape.drawn(seed, stage.sized(500_000)))
