"""Runs the programs and collects their figures."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from runtimes import NO_SUCH_WORKLOAD, Program, Runtime
from workloads import Workload


@dataclass
class Cell:
    """What came of one workload on one runtime."""

    samples: list[float] = field(default_factory=list)
    implemented: bool = True
    failure: str | None = None


Results = dict[Workload, dict[Runtime, Cell]]


def log(message: str) -> None:
    """Shows progress, apart from the report on standard output."""
    print(message, file=sys.stderr, flush=True)


def measure(
    workloads: Sequence[Workload], programs: Mapping[Runtime, Program], rounds: int, timeout: float
) -> Results:
    """Interleaves the runtimes, so that a change in the machine's load reaches them all alike."""
    results = {
        workload: {it: Cell(implemented=not (workload.varies and it.is_peer)) for it in programs}
        for workload in workloads
    }
    order = list(programs)
    for round_number in range(1, rounds + 1):
        for workload, row in results.items():
            log(f"round {round_number} of {rounds}: {workload.name}")
            for runtime in order:
                cell = row[runtime]
                if cell.implemented and cell.failure is None:
                    run_once(programs[runtime], workload, timeout, cell)
        order = order[1:] + order[:1]
    return results


def run_once(program: Program, workload: Workload, timeout: float, cell: Cell) -> None:
    """Adds the program's figure, or its failure, to `cell`."""
    try:
        process = subprocess.run(
            [*program.command, workload.varies or workload.name, str(workload.size)],
            env={**os.environ, **program.environment, "ACTORRT_THREADS": str(workload.workers)},
            capture_output=True,
            text=True,
            timeout=timeout,
            check=False,
        )
    except subprocess.TimeoutExpired:
        cell.failure = f"no result within {timeout:g} s"
        return
    if process.returncode == NO_SUCH_WORKLOAD:
        cell.implemented = False
    elif process.returncode != 0:
        cell.failure = f"exit status {process.returncode}: {process.stderr.strip()}"
    else:
        try:
            cell.samples.append(float(process.stdout))
        except ValueError:
            cell.failure = f"printed {process.stdout!r} instead of a number"
