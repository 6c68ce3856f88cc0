"""Overwrites beside a snapshot. The journal is small, so that it turns over many times.

It takes 20 s, and so an hour with --scale 180.
"""

import os
import time

from results import OURS
from stage import WIDEFS, Shape, Stage, megabytes, mounted, run


def measure(stage: Stage) -> None:
    shape = Shape(rows=1000)
    with stage.scratch() as scratch, mounted(OURS, scratch / "db") as mount:
        table = mount.namespace / "t"
        table.mkdir()
        os.setxattr(table, "user.journal_size", b"4M")
        shape.micros("mkdir", table)
        shape.micros("write", table)
        (table / ".snapshots/s").mkdir()
        title = "journal: disk used after overwrites beside a snapshot"
        work = stage.work(title, "MB", ("halfway",))
        for side in ("halfway", OURS):
            end = time.monotonic() + 10 * stage.scale
            while time.monotonic() < end:
                shape.micros("write", table)
            work.add(megabytes(scratch / "db/data.mdb"), side)
        run(WIDEFS, "check", mount.namespace.parent)
