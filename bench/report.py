"""Formats the results as Markdown."""

import os
import platform
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from measure import Cell, Results
from runtimes import Program, Runtime
from standing import Standing, Verdict, median_of, standing_of
from workloads import SUITES, WORKERS

NOTHING = "-"


def tables(results: Results, runtimes: Sequence[Runtime]) -> str:
    """Returns the medians, with actorrt's standing against its best peer and its goals."""
    # By name, since a size may have been scaled.
    names = ({workload.name for workload in suite} for suite in SUITES)
    parts = ({it: row for it, row in results.items() if it.name in suite} for suite in names)
    return "\n\n".join(_table(part, runtimes, results) for part in parts if part)


def _table(part: Results, runtimes: Sequence[Runtime], results: Results) -> str:
    runtimes = [it for it in runtimes if any(row[it].implemented for row in part.values())]
    header = ["Workload", "Size", "Unit", *(runtime.name for runtime in runtimes)]
    rows = [[*header, "Best peer / actorrt", "Floor", "Target"]]
    for workload, cells in part.items():
        figures = [figure(cells[runtime]) for runtime in runtimes]
        label = [workload.name, f"{workload.size:,}", workload.unit]
        rows.append([*label, *figures, *_standing(standing_of(workload, results))])
    return markdown(rows)


def markdown(rows: list[list[str]]) -> str:
    """Returns a table whose first row is its header."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def conditions(programs: Mapping[Runtime, Program], rounds: int) -> str:
    """Returns what a reader needs in order to repeat the run."""
    lines = [f"Rounds for each median: {rounds}. Workers: {WORKERS}.", ""]
    lines += [f"- {runtime.name}: {program.version}" for runtime, program in programs.items()]
    lines.append(f"- hardware: {_hardware()}")
    lines.append(f"- system: {platform.system()} {platform.release()}, {platform.machine()}")
    return "\n".join(lines)


def figure(cell: Cell) -> str:
    """Returns a cell's median, to about three digits."""
    value = median_of(cell)
    if value is None:
        return NOTHING if cell.failure is None else "failed"
    return f"{value:,.0f}" if value >= 100 else f"{value:.{1 if value >= 10 else 2}f}"


def _standing(standing: Standing) -> tuple[str, str, str]:
    comparison = f"{standing.ratio:.2f}x ({standing.peer})" if standing.ratio else NOTHING
    return comparison, _verdict(standing.floor), _verdict(standing.target)


def _verdict(verdict: Verdict | None) -> str:
    if verdict is None:
        return NOTHING
    return verdict.goal + {None: "", True: ": met", False: ": missed"}[verdict.is_met]


def _hardware() -> str:
    model = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text(encoding="utf-8"))
    cpus = len(os.sched_getaffinity(0))
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return f"{model[1] if model else platform.machine()}, {cpus} CPUs, {memory:.0f} GiB"
