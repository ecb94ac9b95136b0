"""The races at the end of the interpreter, which show only in some of many runs."""

import pytest
from test_exit import check_runs, collect_inside_calls, never_go_idle, never_return


@pytest.mark.parametrize(
    ("scenario", "count"), [(never_go_idle, 200), (never_return, 200), (collect_inside_calls, 16)]
)
def test_every_run_ends_with_status_0(scenario, count):
    check_runs(scenario, count, at_once=8)
