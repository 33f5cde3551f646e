"""How much leaktrace slows training on a Paddle custom device, where every block of the pool is recorded."""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
from pathlib import Path

from lockstep import compare
from slowdown import LEAKTRACE, PROGRAM

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from support.plugin import DEVICE, build_plugin  # noqa: E402

ON_DEVICE = f"import paddle, runpy; paddle.set_device({DEVICE!r}); runpy.run_path({str(PROGRAM)!r}, None, '__main__')"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=sys.executable, help="one that has Paddle")
    parser.add_argument("--turns", type=int, default=100)
    parser.add_argument("--launches", type=int, default=3)
    options = parser.parse_args()
    python = str(Path(options.python).absolute())
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(build_plugin(python, folder))
        command = [python, "-c", ON_DEVICE, "mlp"]
        for name, slowdown in compare({"leaktrace": LEAKTRACE}, command, options.turns, options.launches).items():
            print(f"mlp on {DEVICE}  {name:10} {slowdown}")


if __name__ == "__main__":
    main()
