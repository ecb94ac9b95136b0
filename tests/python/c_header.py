"""actorrt.h, as Clang reads it."""

import os
import subprocess
from pathlib import Path

from clang.cindex import CursorKind, Index, TranslationUnit

ROOT = Path(__file__).parents[2]
HEADER = ROOT / "include/actorrt.h"


def declarations(text=None):
    """What the header itself declares, or would if it had this text."""
    command = [os.environ.get("CC", "cc"), "-print-file-name=include"]
    builtins = subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    unit = Index.create().parse(
        str(HEADER),
        ["-std=c99", "-isystem", builtins],
        unsaved_files=[(str(HEADER), text)] if text else None,
        options=TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD,
    )
    assert [str(problem) for problem in unit.diagnostics] == []
    return [it for it in unit.cursor.get_children() if str(it.location.file) == str(HEADER)]


def functions():
    return [it for it in declarations() if it.kind == CursorKind.FUNCTION_DECL]
