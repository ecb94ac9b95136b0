"""Formats the results as Markdown."""

import os
import platform
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median

from measure import Cell, Results
from runtimes import WORKERS, Program, Runtime
from workloads import SUITES, Speedup, Workload

NOTHING = "-"


def tables(results: Results, runtimes: Sequence[Runtime]) -> str:
    """Returns the medians, with actorrt's standing against its best peer and its target."""
    parts = ({it: results[it] for it in suite if it in results} for suite in SUITES)
    return "\n\n".join(_table(part, runtimes) for part in parts if part)


def _table(results: Results, runtimes: Sequence[Runtime]) -> str:
    runtimes = [it for it in runtimes if any(row[it].implemented for row in results.values())]
    header = ["Workload", "Size", "Unit", *(runtime.name for runtime in runtimes)]
    rows = [[*header, "Best peer / actorrt", "Target"]]
    for workload, cells in results.items():
        figures = [_figure(cells[runtime]) for runtime in runtimes]
        label = [workload.name, f"{workload.size:,}", workload.unit]
        rows.append([*label, *figures, *_standing(workload, cells)])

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


def _standing(workload: Workload, cells: Mapping[Runtime, Cell]) -> tuple[str, str]:
    medians = {
        runtime: value for runtime, cell in cells.items() if (value := _median(cell)) is not None
    }
    ours = next((value for runtime, value in medians.items() if not runtime.is_peer), None)
    peers = [(value, runtime.name) for runtime, value in medians.items() if runtime.is_peer]

    ratio, comparison = None, NOTHING
    # A tiny size can cost less than a measurement resolves.
    if peers and ours is not None and ours > 0:
        best, best_name = min(peers)
        ratio = best / ours
        comparison = f"{ratio:.2f}x ({best_name})"

    target = workload.target
    if isinstance(target, Speedup):
        goal, met = f"{target.factor:g}x", None if ratio is None else ratio >= target.factor
    else:
        goal, met = f"at most {target.limit:,g}", None if ours is None else ours <= target.limit
    return comparison, goal if met is None else f"{goal}: {'met' if met else 'missed'}"


def _hardware() -> str:
    model = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text(encoding="utf-8"))
    cpus = len(os.sched_getaffinity(0))
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return f"{model[1] if model else platform.machine()}, {cpus} CPUs, {memory:.0f} GiB"
