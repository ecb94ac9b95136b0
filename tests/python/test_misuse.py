"""Every export refuses NULL, a handle of another kind, an unknown enum value and bad UTF-8."""

import subprocess
import sys
from pathlib import Path


def output_of(*command):
    result = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_every_export_survives_misuse(build_dir):
    library = build_dir / "lib/libactorrt.so.1"
    exported = output_of("nm", "--dynamic", "--defined-only", "--just-symbols", library)

    passed = output_of(sys.executable, Path(__file__).with_name("misuse.py"), library)

    assert set(passed.split()) == set(exported.split())
