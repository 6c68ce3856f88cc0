"""What is measured, and how the samples become a table."""

from dataclasses import dataclass, field
from statistics import median

OURS = "widefs"


@dataclass
class Work:
    """One job on one input. Less is better, so a ratio above 1 is in favour of widefs."""

    name: str
    unit: str
    # The best of these sides is compared with ours. Other sides are only shown.
    peers: tuple[str, ...] = ()
    goal: float | None = None
    samples: dict[str, list[float]] = field(default_factory=dict)

    def add(self, value: float, side: str = OURS) -> None:
        self.samples.setdefault(side, []).append(value)

    def median(self, side: str) -> float:
        return median(self.samples[side])

    def ratio(self) -> float | None:
        peers = [self.median(peer) for peer in self.peers if peer in self.samples]
        return min(peers) / self.median(OURS) if peers else None


def rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


HEADER = "| work | widefs | others | ratio | worst | goal |\n|---|--:|---|--:|--:|--:|"


def table_line(works: list[Work]) -> str:
    """One job on each of its inputs. The figures are those of the input with the median ratio."""
    ranked = sorted(works, key=lambda work: work.ratio() or -work.median(OURS))
    work = ranked[(len(ranked) - 1) // 2]
    others = (f"{side} {rounded(work.median(side))}" for side in work.samples if side != OURS)
    ratio, worst = work.ratio(), ranked[0].ratio()
    is_missed = ratio is not None and work.goal is not None and ratio < work.goal
    fields = (
        work.name.replace("|", "\\|"),
        f"{rounded(work.median(OURS))} {work.unit}",
        ", ".join(others),
        "" if ratio is None else rounded(ratio),
        "" if worst is None or len(works) == 1 else rounded(worst),
        "" if work.goal is None else rounded(work.goal) + (" missed" if is_missed else ""),
    )
    return f"| {' | '.join(fields)} |"
