"""One long directory. The peers hold empty files, which list as fast as directories."""

from results import OURS
from stage import FUSE_PEERS, NATIVE, Shape, Stage, mounted, seconds
from tables import prepare


def measure(stage: Stage) -> None:
    rows = stage.sized(1_000_000)
    store, plain = stage.directory / "store", stage.directory / "plain"
    prepare(OURS, store, Shape(rows, 1))
    if NATIVE in stage.sides:
        (plain / "default/t").mkdir(parents=True)
        seconds('cd "$1"; seq -f %07.0f 0 "$2" | xargs touch', plain / "default/t", rows - 1)
    prefix = f"{rows // 200:05}"
    for side in stage.turns():
        with mounted(side, store if side == OURS else plain) as mount:
            table = mount.namespace / "t"
            heap = mount.heap_mebibytes() if side == OURS else 0
            stage.work(f"ls -U, {rows:,} rows", "s", FUSE_PEERS, 1.3).add(
                seconds('ls -U "$1"', table, lines=rows), side
            )
            if side == OURS:
                stage.work("ls -U: heap added", "MiB").add(mount.heap_mebibytes() - heap)
            if side in (OURS, NATIVE):
                script = 'ls "$1/.prefix/$2"' if side == OURS else 'ls "$1" | grep "^$2"'
                work = stage.work("100 rows from the middle; ls | grep", "ms", (NATIVE,), 100)
                work.add(1000 * seconds(script, table, prefix, lines=100), side)
