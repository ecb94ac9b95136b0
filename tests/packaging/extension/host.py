"""host.py before|after <library>: loads it before or after `import actorrt`, and uses its actor.

That calls a Python one in turn. Prints each libactorrt that the process has mapped.
"""

import ctypes
import sys
from pathlib import Path

when, path = sys.argv[1:]
if when == "before":
    library = ctypes.CDLL(path)
    import actorrt
else:
    import actorrt

    library = ctypes.CDLL(path)

# A symbol is looked up in the module's own dependencies, so this is the runtime that Python uses.
live_handles = ctypes.CDLL(sys.modules["actorrt._native"].__file__).actorrt_live_handles
live_handles.restype = ctypes.c_size_t
before = live_handles()
library.register_doubler()
assert live_handles() > before


class Adder(actorrt.Actor):
    def add(self, a, b):
        return a + b


actorrt.register("adder", Adder())
doubler = actorrt.lookup("doubler")
assert doubler.twice(21) == 42
assert doubler.twice_by_adder("ab") == "abab"

mappings = Path("/proc/self/maps").read_text().splitlines()
files = {line.split(maxsplit=5)[-1] for line in mappings}
print(*{file for file in files if Path(file).name.startswith("libactorrt")}, sep="\n")
