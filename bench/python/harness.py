"""What the Python programs share: the command line, the clock and the check of a result."""

import gc
import os
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from pathlib import Path

NO_SUCH_WORKLOAD = 3
WORKERS = 2


def microseconds_each(size: int, run: Callable[[], int], expected: int) -> float:
    """Times `run`, which must return `expected`."""
    start = time.perf_counter()
    result = run()
    elapsed = time.perf_counter() - start
    if result != expected:
        sys.exit(f"the result is {result}, not {expected}")
    return elapsed * 1e6 / size


def sum_below(size: int) -> int:
    return size * (size - 1) // 2


def microseconds_per_task(size: int, pool: Executor) -> float:
    def run() -> int:
        futures = [pool.submit(abs, number) for number in range(size)]
        return sum(future.result() for future in futures)

    with pool:
        return microseconds_each(size, run, sum_below(size))


def resident_bytes() -> int:
    gc.collect()
    pages = Path("/proc/self/statm").read_text(encoding="ascii").split()[1]
    return int(pages) * os.sysconf("SC_PAGE_SIZE")


def main(version: str, workloads: Mapping[str, Callable[[int], float]]) -> None:
    if sys.argv[1:] == ["--version"]:
        print(f"{version}, CPython {sys.version.split()[0]}")
        return
    name, size = sys.argv[1:]
    if name not in workloads:
        sys.exit(NO_SUCH_WORKLOAD)
    print(workloads[name](int(size)))
