"""pytest does the same under leaktrace, and its tests' names stay text."""

import json
import re

from support.running import run_bounded

from leaktrace.cli.main import main

OBSERVANT = """
import pytest

pytest_plugins = ["pytester"]

@pytest.fixture(scope="session")
def broken():
    raise OSError("no data")

@pytest.fixture(scope="module", params=[1, 2])
def noisy(request):
    print("up", request.param)
    yield
    print("down", request.param)

def test_plugins(pytestconfig, noisy):
    print(sorted(name for name, _ in pytestconfig.pluginmanager.list_name_plugin() if not name.isdigit()))

def test_error(broken):
    pass

def test_failure():
    assert [1, 2] == [1, 3]

def test_inner(pytester):
    pytester.makepyfile("def test_a(): pass\\ndef test_b(): pass")
    pytester.inline_run("-p", "no:terminal").assertoutcome(passed=2)
"""


def test_output_and_plugins_are_the_same(run_traced, suite_command, capsys):
    command, options = suite_command(OBSERVANT, "-s", "--full-trace", "--tb=short", "-p", "no:cacheprovider")
    plain, traced = run_bounded(command, **options), run_traced(command, **options)
    assert "1 failed, 3 passed, 1 error" in plain.stdout
    first, second = (re.sub(r"0x\w+|\d+\.\d+s|\d{6,}\S*", "", one.stdout) for one in (plain, traced))
    assert (first, plain.status, plain.stderr) == (second, traced.status, traced.stderr)
    main(["report", str(traced.trace), "--json"])
    report = json.loads(capsys.readouterr().out)
    assert (report["work"], report["verdict"], report["notices"]) == ({"test": 5}, "no leak", [])


HOSTILE = r"""
import pytest

kept = []

@pytest.mark.parametrize("case", [0], ids=["\x1b[2J</script><img src=x>\"\\\n\u202e[red]" + "é" * 5000])
def test_leaks(case):
    for _ in range(20):
        kept.append(bytearray(1 << 20))
"""


def test_a_hostile_id_stays_text(run_suite, tmp_path, capsys):
    raw = "disable_test_id_escaping_and_forfeit_all_rights_to_community_support=true"
    result = run_suite(HOSTILE, "-o", raw)
    assert result.status == 3
    assert r"test_leaks[\x1b[2J</script><img" in result.stderr
    assert not {"\x1b", "\u202e"} & set(result.stderr)
    assert len(result.stderr) < 2000
    main(["report", str(result.trace), "--json"])
    assert '\x1b[2J</script><img src=x>"\\\n' in json.loads(capsys.readouterr().out)["findings"][0]["phase"]
    main(["report", str(result.trace), "--html", str(tmp_path / "page.html")])
    page = (tmp_path / "page.html").read_text()
    assert "&lt;img src=x&gt;" in page
    assert "<img src=x>" not in page
