"""Runs the workloads on actorrt and its peers, then the growth table, and prints their medians.

It also writes them as results.md, with chart.svg, to `bench/` in the build directory.

Exits with status 1 if a build or a run fails, or if actorrt's program is missing. A missing peer
or a missed target is only reported.
"""

import argparse
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import chart
import growth
import report
from measure import log, measure
from runtimes import (
    GROWTH,
    PYTHON_GROWTH,
    RUNTIMES,
    BuildError,
    NotInstalledError,
    Program,
    Runtime,
)
from workloads import WORKLOADS, Workload

DEFAULT_ROUNDS = 5
SMOKE_SCALE = 0.01


@dataclass
class Lineup:
    """The programs that are ready to run, and the reason for each that is not."""

    programs: dict[Runtime, Program] = field(default_factory=dict)
    absences: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


def _positive_number(text: str) -> float:
    value = float(text)
    if not 0 < value < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not a positive number")
    return value


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--build-dir",
        type=Path,
        default=Path("build/release"),
        help="CMake's build directory (default: %(default)s)",
    )
    for option, names in (
        ("--workloads", [workload.name for workload in WORKLOADS]),
        ("--runtimes", [runtime.name for runtime in RUNTIMES]),
    ):
        parser.add_argument(
            option, nargs="+", choices=names, metavar="NAME", help="any of: %(choices)s"
        )
    parser.add_argument(
        "--growth",
        nargs="*",
        choices=[shape.name for shape in growth.SHAPES],
        metavar="SHAPE",
        help="only the growth table, or some of its shapes: %(choices)s",
    )
    parser.add_argument("--rounds", type=int, help=f"runs per median (default: {DEFAULT_ROUNDS})")
    parser.add_argument("--scale", type=_positive_number, help="multiply every size by this")
    parser.add_argument(
        "--timeout",
        type=_positive_number,
        default=120,
        help="seconds allowed for each run (default: %(default)s)",
    )
    parser.add_argument(
        "--smoke",
        action="store_true",
        help="tiny sizes, one round, and no peers that are slow to build",
    )
    arguments = parser.parse_args()
    if arguments.rounds is None:
        arguments.rounds = 1 if arguments.smoke else DEFAULT_ROUNDS
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if arguments.scale is None:
        arguments.scale = SMOKE_SCALE if arguments.smoke else 1
    return arguments


def _prepare(runtimes: Sequence[Runtime], build_dir: Path, *, skip_slow_builds: bool) -> Lineup:
    lineup = Lineup()
    for runtime in runtimes:
        if skip_slow_builds and runtime.slow_to_build:
            lineup.absences.append(f"{runtime.name}: a smoke run needs --runtimes to include it")
            continue
        log(f"preparing {runtime.name}")
        try:
            lineup.programs[runtime] = runtime.prepare(build_dir)
        except NotInstalledError as error:
            problems = lineup.absences if runtime.is_peer else lineup.failures
            problems.append(f"{runtime.name}: {error}. To get it: {runtime.how_to_install}")
        except BuildError as error:
            lineup.failures.append(f"{runtime.name}: {error}")
    return lineup


def _chosen(all_: Sequence[Workload], names: Sequence[str] | None, scale: float) -> list[Workload]:
    chosen = (it for it in all_ if not names or it.name in names)
    return [replace(it, size=max(1, round(it.size * scale))) for it in chosen]


def _compare(arguments: argparse.Namespace, folder: Path) -> tuple[str, Lineup]:
    workloads = _chosen(WORKLOADS, arguments.workloads, arguments.scale)
    lineup = _prepare(
        [each for each in RUNTIMES if not arguments.runtimes or each.name in arguments.runtimes],
        folder,
        skip_slow_builds=arguments.smoke and not arguments.runtimes,
    )
    results = measure(workloads, lineup.programs, arguments.rounds, arguments.timeout)
    lineup.failures += [
        f"{runtime.name}, {workload.name}: {cell.failure}"
        for workload, cells in results.items()
        for runtime, cell in cells.items()
        if cell.failure is not None
    ]
    chart.draw(results, folder / "chart.svg")
    return report.tables(results, list(lineup.programs)), lineup


def _grow(arguments: argparse.Namespace, folder: Path) -> tuple[str, Lineup]:
    shapes = _chosen(growth.SHAPES, arguments.growth, arguments.scale)
    runtimes = {it: PYTHON_GROWTH if it.name.startswith("py-") else GROWTH for it in shapes}
    lineup = _prepare(list(dict.fromkeys(runtimes.values())), folder, skip_slow_builds=False)
    programs = {it: lineup.programs[on] for it, on in runtimes.items() if on in lineup.programs}
    rows = growth.measure(programs, arguments.rounds, arguments.timeout)
    lineup.failures += [f"{row.shape.name}: {row.failure}" for row in rows if row.failure]
    return growth.table(rows), lineup


def main() -> int:
    """Runs the benchmark and returns the exit status."""
    arguments = _parse_arguments()
    folder = arguments.build_dir.resolve() / "bench"
    folder.mkdir(parents=True, exist_ok=True)
    wants_comparison = bool(arguments.workloads or arguments.runtimes)
    wants_growth = arguments.growth is not None
    parts, whole = [], Lineup()
    for section, is_wanted in ((_compare, wants_comparison), (_grow, wants_growth)):
        if is_wanted or not (wants_comparison or wants_growth):
            table, lineup = section(arguments, folder)
            parts.append(table)
            whole.programs |= lineup.programs
            whole.absences += lineup.absences
            whole.failures += lineup.failures

    parts.append(report.conditions(whole.programs, arguments.rounds))
    for heading, notes in (("Not run", whole.absences), ("Failed", whole.failures)):
        if notes:
            parts += [f"{heading}:", "\n".join(f"- {note}" for note in notes)]
    text = "\n\n".join(parts)
    print(text)
    (folder / "results.md").write_text(text + "\n", encoding="utf-8")
    return 1 if whole.failures else 0


if __name__ == "__main__":
    sys.exit(main())
