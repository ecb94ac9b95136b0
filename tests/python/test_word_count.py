import random
import subprocess
from collections import Counter

import pytest


@pytest.fixture
def count(build_dir):
    def run(*paths):
        command = [build_dir / "examples" / "word_count", *paths]
        return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=60)

    return run


def ranking(output):
    rows = (line.split() for line in output.splitlines()[1:-1])
    return [(word, int(number)) for number, word in rows]


def test_it_agrees_with_a_plain_count(count, tmp_path):
    rng = random.Random(1)
    expected = Counter()
    (tmp_path / "nested").mkdir()
    for name in ["a.txt", "b c.txt", "nested/d.txt"]:
        lines = [[f"w{int(rng.paretovariate(1))}" for _ in range(8)] for _ in range(5000)]
        expected.update(word for line in lines for word in line)
        (tmp_path / name).write_text("\n".join(" ".join(line) for line in lines))

    result = count(tmp_path)

    assert result.returncode == 0
    assert result.stdout.startswith(f"120000 words, {len(expected)} distinct, in 3 files\n")
    assert ranking(result.stdout) == sorted(expected.items(), key=lambda it: (-it[1], it[0]))[:10]
    assert result.stdout.splitlines()[-1].startswith("135001 messages in ")


def test_case_line_ends_and_punctuation_do_not_matter(count, tmp_path):
    path = tmp_path / "notes.txt"
    path.write_bytes("\ufeffÉté,\u00a0été\r\n\u201cÉTÉ\u201d\tend".encode())
    assert ranking(count(path).stdout) == [("été", 3), ("end", 1)]


def test_a_combining_accent_stays_in_its_word(count, tmp_path):
    path = tmp_path / "notes.txt"
    path.write_bytes("re\u0301sume\u0301".encode())
    assert ranking(count(path).stdout) == [("re\u0301sume\u0301", 1)]


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16", "utf-16-le"])
def test_another_encoding_is_named_and_skipped(count, tmp_path, encoding):
    path = tmp_path / "notes.txt"
    path.write_bytes("un été".encode(encoding))
    result = count(path)
    assert f"{path}:1: not UTF-8" in result.stderr
    assert ranking(result.stdout) == []


def test_a_missing_file_fails_and_the_others_are_counted(count, tmp_path):
    (tmp_path / "there.txt").write_text("word")
    result = count(tmp_path / "missing.txt", tmp_path / "there.txt")
    assert result.returncode == 1
    assert "missing.txt: No such file" in result.stderr
    assert ranking(result.stdout) == [("word", 1)]
