"""Where actorrt stands on a workload, against its best peer and its goals."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import median

from measure import Cell, Results
from runtimes import Runtime
from workloads import AtMost, AtMostTimes, Goal, Speedup, Workload


@dataclass(frozen=True)
class Verdict:
    """A goal in words, and whether it is met. That is None if a figure is missing."""

    goal: str
    is_met: bool | None


@dataclass
class Standing:
    """Each part is None where a figure that it needs is missing."""

    peer: str | None = None
    ratio: float | None = None
    floor: Verdict | None = None
    target: Verdict | None = None


def median_of(cell: Cell) -> float | None:
    """Returns None unless every run gave a figure."""
    return median(cell.samples) if cell.samples and cell.failure is None else None


def standing_of(workload: Workload, results: Results) -> Standing:
    """Compares the medians."""
    ours, peers = _ours(results, workload.name), _medians(results[workload], of_peers=True)
    # A tiny size can cost less than a measurement resolves.
    ratios = {name: theirs / ours for name, theirs in peers.items()} if ours else {}
    standing = Standing()
    if ratios:
        standing.peer, standing.ratio = min(ratios.items(), key=lambda item: item[1])

    def judge(goal: Goal) -> Verdict:
        match goal:
            case Speedup(factor, peer):
                ratio = ratios.get(peer) if peer else standing.ratio
                words = f"{factor:g}x {peer}" if peer else f"{factor:g}x"
                return Verdict(words, None if ratio is None else ratio >= factor)
            case AtMost(limit):
                return Verdict(f"at most {limit:,g}", None if ours is None else ours <= limit)
            case AtMostTimes(factor, other):
                base = _ours(results, other)
                is_met = None if ours is None or base is None else ours <= factor * base
                return Verdict(f"at most {factor:g}x {other}", is_met)

    standing.floor = judge(workload.floor) if workload.floor else None
    standing.target = judge(workload.target) if workload.target else None
    return standing


def _medians(cells: Mapping[Runtime, Cell], *, of_peers: bool) -> dict[str, float]:
    chosen = ((it.name, median_of(cell)) for it, cell in cells.items() if it.is_peer == of_peers)
    return {name: value for name, value in chosen if value is not None}


def _ours(results: Results, name: str) -> float | None:
    rows = (cells for workload, cells in results.items() if workload.name == name)
    return next((it for cells in rows for it in _medians(cells, of_peers=False).values()), None)
