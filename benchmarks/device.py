"""How much leaktrace slows training on a device, where every block of the pool is recorded."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from lockstep import compare
from slowdown import LEAKTRACE, PROGRAM

TESTS = Path(__file__).resolve().parents[1] / "tests"
sys.path.append(str(TESTS))
from support.plugin import DEVICE, build_plugin  # noqa: E402

ON_DEVICE = f"import paddle, runpy; paddle.set_device({DEVICE!r}); runpy.run_path({str(PROGRAM)!r}, None, '__main__')"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=sys.executable, help="one that has Paddle or PyTorch")
    parser.add_argument("--hardware", metavar="KIND", help="such as gpu; without it, Paddle trains on the test plugin")
    parser.add_argument("--turns", type=int, default=100)
    parser.add_argument("--launches", type=int, default=3)
    options = parser.parse_args()
    python = str(Path(options.python).absolute())

    def measure(what: str, *arguments: str) -> None:
        slowdowns = compare({"leaktrace": LEAKTRACE}, [python, *arguments], options.turns, options.launches)
        for name, slowdown in slowdowns.items():
            print(f"{what}  {name:10} {slowdown}")

    if not options.hardware:
        with tempfile.TemporaryDirectory() as folder:
            os.environ.update(build_plugin(python, folder))
            return measure(f"mlp on {DEVICE}", "-c", ON_DEVICE, "mlp")
    for framework in ("torch", "paddle"):
        if subprocess.run([python, "-c", f"import {framework}"], capture_output=True).returncode == 0:
            scenes = str(TESTS / "accelerator/programs/scenes.py")
            measure(f"{framework} on {options.hardware}:0", scenes, framework, options.hardware, "timed")


if __name__ == "__main__":
    main()
