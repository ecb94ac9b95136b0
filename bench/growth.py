"""The growth table: what each shape of job costs at one size, and at ten times that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from measure import Cell, log, run_once
from report import NOTHING, figure, markdown
from runtimes import Program
from standing import median_of
from workloads import Workload

FACTOR = 10
# Above FACTOR, since the larger job fits the caches less well.
MAX_RATIO = 15


def _shape(name: str, size: int, unit: str = "CPU ms") -> Workload:
    return Workload(name, unit, size, target=None)


SHAPES = (
    _shape("listeners", 20_000),
    _shape("timed-waits", 20_000),
    _shape("cancelled-chain", 10_000),
    _shape("cancelled-asks", 20_000),
    _shape("condition-waiters", 20_000),
    _shape("receivers", 2_000),
    _shape("muted-senders", 10_000),
    _shape("muted-ring", 500),
    _shape("names", 10_000),
    _shape("watchers", 10_000),
    _shape("batchers", 10_000),
    _shape("watched-paths", 1_000),
    _shape("supervisor-stop", 5_000),
    _shape("restart-each", 5_000),
    _shape("restart-all", 5_000),
    _shape("restart-history", 2_000),
    _shape("router-busy", 2_000),
    _shape("router-full", 2_000),
    _shape("router-stopped", 2_000),
    _shape("pool-waits", 2_000),
    _shape("pool-cancels", 20_000),
    _shape("pool-subtasks", 10_000),
    _shape("pool-timed-waits", 20_000),
    _shape("queue-poppers", 100),
    _shape("queue-refusals", 2_000),
    _shape("pool-stops", 10_000),
    _shape("pools", 5_000),
    _shape("blocked-workers", 100),
    _shape("tuples-given-back", 20_000),
    _shape("shared-lists", 5),
    _shape("dump-time", 20_000),
    _shape("dump-memory", 50_000, "KiB"),
    _shape("py-exclusive", 500),
    _shape("py-done-callbacks", 2_000),
    _shape("py-templates", 2_000),
    _shape("py-equal-objects", 2_000),
    _shape("py-base-classes", 500),
    _shape("py-shared-lists", 5),
    _shape("py-cyclic-list", 100_000),
)


@dataclass
class Row:
    """A shape's costs at its size, and at FACTOR times that."""

    shape: Workload
    small: Cell
    large: Cell

    @property
    def failure(self) -> str | None:
        if not self.small.implemented:
            return "its program lacks it"
        return self.small.failure or self.large.failure


def measure(programs: Mapping[Workload, Program], rounds: int, timeout: float) -> list[Row]:
    """Runs each shape's two sizes in turn, each in a process of its own."""
    rows = [Row(shape, Cell(), Cell()) for shape in programs]
    for round_number in range(1, rounds + 1):
        for row in rows:
            log(f"round {round_number} of {rounds}: {row.shape.name}")
            large = replace(row.shape, size=FACTOR * row.shape.size)
            for shape, cell in ((row.shape, row.small), (large, row.large)):
                if row.failure is None:
                    run_once(programs[row.shape], shape, timeout, cell)
    return rows


def table(rows: Sequence[Row]) -> str:
    """Returns the medians and their ratios."""
    lines = [["Shape", "N", "Unit", "At N", f"At {FACTOR}N", "Ratio", f"At most {MAX_RATIO}x"]]
    for row in rows:
        small, large = median_of(row.small), median_of(row.large)
        verdict = [NOTHING, NOTHING]
        if small and large is not None:
            verdict = [f"{large / small:.1f}x", "met" if large <= MAX_RATIO * small else "missed"]
        label = [row.shape.name, f"{row.shape.size:,}", row.shape.unit]
        lines.append([*label, figure(row.small), figure(row.large), *verdict])
    return markdown(lines)
