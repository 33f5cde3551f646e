import shutil
from pathlib import Path

import pytest
from support.running import MIB
from support.synthetic import SyntheticTrace

import leaktrace

PROGRAMS = Path(__file__).with_name("programs")


def pinning_notices(path):
    return [notice for notice in leaktrace.open(path).notices if notice["kind"] == "hidden pinning"]


def test_a_librarys_loader_pins_on_another_thread(torch_python, runtime, run_traced, tmp_path, held, line_of):
    packages = tmp_path / "site-packages"
    packages.mkdir()
    shutil.copy(PROGRAMS / "loader_library.py", packages)
    script = shutil.copy(PROGRAMS / "pins_unasked.py", tmp_path)
    result = run_traced([torch_python, script], env={"PYTHONPATH": packages, "RUNTIME": runtime})
    assert result.status == 0, result.stderr

    (notice,) = pinning_notices(result.trace)
    assert (Path(notice["file"]).name, notice["line"]) == ("pins_unasked.py", line_of("pins_unasked.py", "made"))
    assert notice["message"].startswith("16.0 MiB")
    assert f"loader_library.py:{line_of('loader_library.py', 'the switch')}" in notice["message"]
    assert "pin_memory=False" in notice["message"]
    assert held(result.trace, "reserved", line_of("pins_unasked.py", "iterated")) == {"pinned": 16 * MIB}
    assert held(result.trace, "live", line_of("pins_unasked.py", "tensor"))["heap"] == pytest.approx(32 * MIB, rel=0.05)


@pytest.mark.parametrize(("pinned", "on_device", "lines"), [(64 * MIB, 0, [7]), (64 * MIB, MIB, []), (4096, 0, [])])
def test_pinning_is_noticed_only_with_nothing_on_a_device(pinned, on_device, lines, tmp_path):
    trace = SyntheticTrace(tmp_path / "job.ltrace")
    process, stack = trace.process(), trace.stack("/jobs/train.py:7:main")
    trace.hold(process, "pinned", stack, pinned, level="reserved")
    if on_device:
        trace.hold(process, "device", stack, on_device, device="gpu:0", level="reserved")
    trace.snapshot(1.0)
    trace.finish()
    assert [notice["line"] for notice in pinning_notices(tmp_path / "job.ltrace")] == lines
