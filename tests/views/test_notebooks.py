"""The example notebooks, the traced kernel and the magic, through real kernels."""

import json
import re
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook
from support.interpreters import CHECKOUT
from support.running import run_bounded

import leaktrace

EXECUTE = Path(__file__).with_name("programs") / "execute_notebook.py"


@pytest.fixture
def execute(tmp_path, monkeypatch):
    """Returns each code cell's text, and the kinds of all outputs. No kernel or setting of the user's is used."""
    for variable in ("JUPYTER_DATA_DIR", "JUPYTER_CONFIG_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(variable, str(tmp_path / variable))
    (tmp_path / "notebooks").mkdir()
    (tmp_path / "tests").symlink_to(CHECKOUT / "tests")

    def run(notebook, kernel="python3", **env):
        if isinstance(notebook, list):
            nbformat.write(new_notebook(cells=list(map(new_code_cell, notebook))), notebook := tmp_path / "a.ipynb")
        command = [sys.executable, EXECUTE, notebook, kernel]
        result = run_bounded(command, cwd=tmp_path / "notebooks", env={"OMP_NUM_THREADS": 1, **env}, timeout=300)
        assert result.status == 0, result.stderr[-6000:]
        cells = json.loads(result.stdout.splitlines()[-1])
        kinds = {kind for cell in cells for output in cell for kind in output.get("data", ())}
        return ["".join(map(_text, cell)) for cell in cells], kinds

    return run


def _text(output):
    return output.get("text") or output.get("data", {}).get("text/plain") or output.get("ename", "")


EXPECTED = {
    "1-evaluation": [
        r"1 leak in 10 epochs",
        r"during eval",
        r"kept by +metric\.scores",
        r"fixed \(1 gone\)",
        "<charts of ",
    ],
    "2-workers": [r"shared memory +\+[678]\.\d MiB per epoch .*\n +allocated +previews\.py:21", r"worker +24"],
    "3-host-or-device": [
        r"died: device out of memory",
        r"demo_npu:0 +\+[78]\.\d MiB per epoch",
        r"'diagnosis': 'full'",
    ],
    "4-peak": [r"no leak in 8 epochs", r"kept by +logits", r"\+1[12]\d MiB +validate\.py:20", r"lower +host peak"],
    "5-ranks": [r"heap +\+[78]\.\d MiB per epoch .*rank 0", r"kept by +logged", r"launcher"],
}


def test_every_notebook_is_run():
    assert sorted(path.stem for path in (CHECKOUT / "notebooks").glob("*.ipynb")) == list(EXPECTED)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_notebook_shows_what_its_text_says(execute, paddle_python, name):
    cells, kinds = execute(CHECKOUT / "notebooks" / f"{name}.ipynb", PADDLE_PYTHON=paddle_python)
    text = "\n".join(cells)
    for pattern in [*EXPECTED[name], "<flame graph: "]:
        assert re.search(pattern, text), text
    assert {"text/html", "image/png"} <= kinds


def test_the_traced_kernel_shows_what_a_cell_left_behind(cli, execute, tmp_path):
    assert cli("kernel").status == 0
    sources = [
        "import asyncio, sys\nearlier = bytes(50 << 20)",
        "%%leaktrace\nscratch = bytes(70 << 20)\nkept = bytes(30 << 20)\nlog = open('/dev/null')\ndel scratch\n6 * 7",
        "%%leaktrace\nawait asyncio.sleep(0)\nlen(bytes(90 << 20))",
        "'pandas' in sys.modules",
        "import leaktrace\nwith leaktrace.phase('train'): first = bytes(20 << 20)",
        "%%leaktrace\nwith leaktrace.phase('train'): second = bytes(9 << 20)",
    ]
    (_, left, clean, loaded_pandas, _, inner), _ = execute(sources, "leaktrace")
    assert left.startswith("42")
    assert float(re.search(r"cell 2 left behind heap ([\d.]+) MiB", left)[1]) == pytest.approx(30, abs=3)
    assert re.search(r"heap 30\.0 MiB +cells/2\.py:3 +kept = bytes\(30 << 20\)", left)
    assert re.search(r"1 descriptor +cells/2\.py:4", left)
    assert "cell 3 left behind nothing" in clean
    assert re.findall(r"heap (9|20)\.0 MiB +cells", inner) == ["9"]
    assert loaded_pandas == "False"
    (trace,) = (tmp_path / "notebooks").glob("*.ltrace")
    assert {"cell 1", "cell 2", "cell 3"} <= set(leaktrace.open(trace).epochs.phase)


def test_in_an_ordinary_kernel_the_magic_says_how_to_get_the_traced_one(execute):
    (_, said, ran), _ = execute(["import leaktrace", "%%leaktrace\nanswer = 42", "answer"])
    assert "`leaktrace kernel`" in said
    assert ran == "42"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--python", "/no/such/python"], "there is no Python at"),
        (["--python", "false"], "pip install ipykernel"),
        (["--name", "../elsewhere"], "does not allow the name"),
        (["--name", "python3"], "holds another kernel"),
    ],
)
def test_a_kernel_that_cannot_be_installed_gets_one_line(cli, tmp_path, options, message):
    other = tmp_path / "share/jupyter/kernels/python3/kernel.json"
    other.parent.mkdir(parents=True)
    other.write_text("{}")
    said = cli("kernel", "--prefix", tmp_path, *options)
    assert (said.status, other.read_text()) == (2, "{}")
    assert message in said.err
