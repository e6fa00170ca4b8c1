"""One piece of Python work in a process of its own: `MODULE WORK LIBRARY SIZE FOLDER DATA` prints its results."""

import json
import sys
from importlib import import_module
from pathlib import Path

from benchmarks.speed.in_both import Side

if __name__ == "__main__":
    module, work, library, size, folder, data = sys.argv[1:]
    results = getattr(import_module(module), work)(Side(library, Path(folder), Path(data)), int(size))
    print(json.dumps(dict(results)))
