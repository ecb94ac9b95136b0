"""Where the package keeps what C and C++ code builds against."""

import os

# Not resolved: in a build tree this file is a link to a directory that has no library.
_PACKAGE_DIR = os.path.dirname(os.path.abspath(__file__))


def get_include() -> str:
    """Return the directory of `actorrt.h` and `actorrt/*.hpp`, for `-I`."""
    return os.path.join(_PACKAGE_DIR, "include")


def get_library_dir() -> str:
    """Return the directory of the `libactorrt` that this package runs on, for `-L`."""
    return os.path.join(_PACKAGE_DIR, "lib")
