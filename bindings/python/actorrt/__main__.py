"""`python -m actorrt`: tells a build system where the headers and the library are."""

import argparse
import os

from ._paths import get_include, get_library_dir


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m actorrt",
        description="Print a directory for building C or C++ code against this package's runtime.",
    )
    choice = parser.add_mutually_exclusive_group(required=True)
    for option, directory, purpose in [
        ("--cmake-dir", os.path.join(get_library_dir(), "cmake", "actorrt"), "-Dactorrt_DIR"),
        ("--include-dir", get_include(), "-I"),
        ("--library-dir", get_library_dir(), "-L"),
    ]:
        choice.add_argument(
            option, dest="directory", action="store_const", const=directory, help=f"for {purpose}"
        )
    print(parser.parse_args().directory)


if __name__ == "__main__":
    main()
