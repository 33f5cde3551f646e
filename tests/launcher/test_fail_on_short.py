import sys

import pytest

from leaktrace.cli.main import main

SAID = "--fail-on-short: the run cannot be judged. "
EPOCHS = "import leaktrace, time\nfor _ in range({}):\n    leaktrace.epoch()\n    time.sleep(0.1)\nraise SystemExit({})"


@pytest.mark.parametrize(("epochs", "own", "status", "of_report"), [(2, 0, 3, 3), (12, 0, 0, 0), (2, 5, 5, 3)])
def test_only_a_short_run_that_succeeded_fails(run_traced, capsys, epochs, own, status, of_report):
    result = run_traced([sys.executable, "-c", EPOCHS.format(epochs, own)], options=["--fail-on-short"])
    assert (result.status, SAID in result.stderr) == (status, status == 3)
    assert main(["report", str(result.trace), "--json"]) == 0
    assert main(["report", str(result.trace), "--json", "--fail-on-short"]) == of_report
    assert (SAID in capsys.readouterr().err) == (of_report == 3)
