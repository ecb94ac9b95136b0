import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def build_dir():
    return Path(os.environ["ACTORRT_BUILD_DIR"])
