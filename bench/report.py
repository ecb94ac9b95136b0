"""Formats the results as Markdown."""

import os
import platform
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median

from measure import Cell, Results
from runtimes import WORKERS, Program, Runtime
from workloads import SUITES, AtMost, AtMostTimes, Speedup, Workload

NOTHING = "-"


def tables(results: Results, runtimes: Sequence[Runtime]) -> str:
    """Returns the medians, with actorrt's standing against its best peer and its target."""
    # By name, since a size may have been scaled.
    names = ({workload.name for workload in suite} for suite in SUITES)
    parts = ({it: row for it, row in results.items() if it.name in suite} for suite in names)
    return "\n\n".join(_table(part, runtimes) for part in parts if part)


def _table(results: Results, runtimes: Sequence[Runtime]) -> str:
    runtimes = [it for it in runtimes if any(row[it].implemented for row in results.values())]
    header = ["Workload", "Size", "Unit", *(runtime.name for runtime in runtimes)]
    rows = [[*header, "Best peer / actorrt", "Target"]]
    for workload, cells in results.items():
        figures = [_figure(cells[runtime]) for runtime in runtimes]
        label = [workload.name, f"{workload.size:,}", workload.unit]
        rows.append([*label, *figures, *_standing(workload, results)])

    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def conditions(programs: Mapping[Runtime, Program], rounds: int) -> str:
    """Returns what a reader needs in order to repeat the run."""
    lines = [f"Lower is better. Rounds for each median: {rounds}. Workers: {WORKERS}.", ""]
    lines += [f"- {runtime.name}: {program.version}" for runtime, program in programs.items()]
    lines.append(f"- hardware: {_hardware()}")
    lines.append(f"- system: {platform.system()} {platform.release()}, {platform.machine()}")
    return "\n".join(lines)


def _median(cell: Cell) -> float | None:
    return median(cell.samples) if cell.samples and cell.failure is None else None


def _figure(cell: Cell) -> str:
    value = _median(cell)
    if value is None:
        return NOTHING if cell.failure is None else "failed"
    return f"{value:,.0f}" if value >= 100 else f"{value:.{1 if value >= 10 else 2}f}"


def _medians(cells: Mapping[Runtime, Cell], *, of_peers: bool) -> list[tuple[float, str]]:
    chosen = ((_median(cell), it.name) for it, cell in cells.items() if it.is_peer == of_peers)
    return [(value, name) for value, name in chosen if value is not None]


def _ours(results: Results, name: str) -> float | None:
    rows = (cells for workload, cells in results.items() if workload.name == name)
    return next((value for cells in rows for value, _ in _medians(cells, of_peers=False)), None)


def _standing(workload: Workload, results: Results) -> tuple[str, str]:
    ours, peers = _ours(results, workload.name), _medians(results[workload], of_peers=True)
    ratio, comparison = None, NOTHING
    # A tiny size can cost less than a measurement resolves.
    if peers and ours is not None and ours > 0:
        best, best_name = min(peers)
        ratio = best / ours
        comparison = f"{ratio:.2f}x ({best_name})"

    match workload.target:
        case None:
            return comparison, NOTHING
        case Speedup(factor):
            goal, met = f"{factor:g}x", None if ratio is None else ratio >= factor
        case AtMost(limit):
            goal, met = f"at most {limit:,g}", None if ours is None else ours <= limit
        case AtMostTimes(factor, other):
            base = _ours(results, other)
            goal = f"at most {factor:g}x {other}"
            met = None if ours is None or base is None else ours <= factor * base
    return comparison, goal if met is None else f"{goal}: {'met' if met else 'missed'}"


def _hardware() -> str:
    model = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text(encoding="utf-8"))
    cpus = len(os.sched_getaffinity(0))
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return f"{model[1] if model else platform.machine()}, {cpus} CPUs, {memory:.0f} GiB"
