"""The interactive flame graph."""

import pytest
from selenium.webdriver import Keys
from views import browsers

import leaktrace


def share(page, words):
    return page.box(page.one(".box", words)).width / page.box(page.one("#flame-graph")).width


def test_zoom_search_and_the_choice_of_process(open_page, leaky):
    page = open_page(leaky)
    assert "What the leaks have added: shared memory" in page.text("#flame-total")
    page.select("#flame-view", "end")
    page.select("#flame-resource", "heap")
    assert page.text("#flame-total") == "Held at the end: heap 876 MiB"
    assert share(page, "train.py:52") == pytest.approx(180 / 876, abs=0.002)

    page.click(".box", "train.py:52")
    assert share(page, "PyArray_Zeros") == pytest.approx(1)
    assert not page.all(".box", "(imports)")
    page.click("#flame-reset")
    assert share(page, "(imports)") == pytest.approx(600 / 876, abs=0.002)

    page.fill("#flame-search", "DECODE(")
    assert page.text("#flame-matched") == "matches: 96.0 MiB, 11.0%"
    assert page.texts(".box.match") == ["__getitem__ (train.py:17)"]
    page.fill("#flame-search", "no such name")
    assert page.text("#flame-matched") == "nothing matches"

    page.select("#flame-process", "rank 1, all of it")
    assert page.text("#flame-total") == "Held at the end: heap 438 MiB"
    page.select("#flame-process", "rank 0: worker (process 3, pid 1003)")
    assert page.text("#flame-total") == "Held at the end: heap 24.0 MiB"

    page.select("#flame-process", "all processes")
    page.click("#flame-native")
    assert not page.all(".box.native")
    page.fill("#flame-search", "PyArray_Zeros")
    assert page.texts(".box.match") == ["main (train.py:52)"]


def test_it_opens_at_the_device_that_ran_out(open_page, full_device):
    page = open_page(full_device)
    assert page.text("#flame-total") == "Held at the peak: gpu:1 1000 MiB"
    assert page.texts("#flame-resource option") == ["gpu:1", "gpu:0", "all devices", "heap"]


def test_coming_back_the_controls_and_the_graph_agree(open_page, leaky, tmp_path):
    page = open_page(leaky)
    page.select("#flame-view", "peak")
    page.select("#flame-resource", "heap")
    page.fill("#flame-search", "decode")
    before = page.text(".flame-total")
    (tmp_path / "other.html").write_text("<p>Elsewhere")
    page.browser.get((tmp_path / "other.html").as_uri())
    for go in (page.browser.back, page.browser.refresh):  # the first may only thaw the page, and the second loads it
        go()
        page.settle()
        assert [page.value(f"#flame-{name}") for name in ("view", "resource", "search")] == ["peak", "heap", "decode"]
        assert page.text(".flame-total") == before


@pytest.mark.parametrize(
    ("text", "box", "amount"),
    [
        ("train.py:41 in main step_41()", "main (train.py:41)", "100 MiB"),
        ("train.py:69 in main, via concatenate (utils.py)", "concatenate (transformers/utils.py:86)", "1.2 GiB"),
        ("train.py:4 in main", "main (train.py:4)", "256 KiB"),  # too narrow to draw, and not line 40 or 41
        ("level_129", "level_129 (libdeep.so)", "4.0 MiB"),  # beneath the rows that are shown
    ],
    ids=["with source", "with via", "narrow", "deep"],
)
def test_a_search_shows_what_it_finds_even_outside_the_zoom(open_page, spiky, text, box, amount):
    page = open_page(spiky)
    page.click(".box", "train.py:40")
    page.run("arguments[0].value = arguments[1]", page.one("#flame-search"), text[:-1])  # pasted, not typed
    page.one("#flame-search").send_keys(text[-1])
    assert page.text("#flame-matched").startswith(f"matches: {amount}")
    (match,) = map(page.box, page.all(".box.match"))
    graph = page.box(page.one("#flame-graph"))
    assert match.width >= 4 and match.x + match.width <= graph.x + graph.width + 0.5
    page.press(Keys.ENTER)
    assert page.texts(".box.match") == [box]
    assert 0 < page.box(page.one(".box.match")).y < browsers.HEIGHT


def test_a_site_of_another_view_is_offered(open_page, leaky):
    page = open_page(leaky)
    page.fill("#flame-search", "train.py:52 in main")
    assert page.text("#flame-matched") == "nothing matches here, but in"
    page.click("#flame-offers button", "peak: heap")
    assert page.texts(".box.match") == ["main (train.py:52)"]


def test_escape_clears_the_search_or_the_zoom_and_never_both(open_page, spiky):
    page = open_page(spiky)
    page.click(".box", "train.py:40")
    page.fill("#flame-search", "step_40")
    page.press(Keys.ESCAPE)
    assert (page.value("#flame-search"), share(page, "train.py:40")) == ("", pytest.approx(1))
    page.one("#flame-graph").send_keys(Keys.ESCAPE)
    assert share(page, "train.py:40") < 0.2


def test_a_sliver_adds_no_height_and_zooming_moves_nothing(open_page, spiky, tmp_path):
    leaktrace.open(spiky).flamegraph().save(tmp_path / "graph.html")
    page = open_page(tmp_path / "graph.html")
    assert page.box(page.one("#flame-graph")).height < 400
    page.click("#flame-deeper", "116 deeper rows")
    page.run("scrollTo(0, 60)")
    before = page.box(page.one(".box", "concatenate"))
    page.point((before.x + 50, before.y + 10), press=True)
    assert share(page, "concatenate") == pytest.approx(1)
    assert page.box(page.one(".box", "concatenate")).y == before.y


def test_the_keyboard_walks_the_boxes_and_a_narrow_window_reads_them_out(open_page, spiky):
    page = open_page(spiky, width=390)
    page.one("#flame-graph").send_keys(Keys.DOWN, Keys.RIGHT, Keys.LEFT, Keys.DOWN)
    assert page.text(".flame-detail") == "1.2 GiB, 76.2%: concatenate (transformers/utils.py:86)"
    cut = "const e = arguments[0]; return [e.scrollWidth - e.clientWidth, e.scrollHeight - e.clientHeight]"
    assert page.run(cut, page.one(".flame-detail")) == [0, 0]
    page.press(Keys.UP, Keys.RIGHT, Keys.ENTER)
    assert page.texts(".box") == ["all", "main (train.py:40)"]


def test_one_of_something_is_singular(open_page, spiky):
    page = open_page(spiky)
    page.select("#flame-resource", "threads")
    assert page.text("#flame-total") == "Held at the peak: 1 thread"
