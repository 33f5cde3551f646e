"""The page's charts: their cursor, zoom and marks, and the flame graph of what is chosen in them."""

import re

import pytest
from selenium.webdriver import Keys

import leaktrace


def plot_of(page, title):
    return page.reveal(page.one(".panels figure", f"{title} peak").find_element("css selector", ".plot"))


def place(page, plot, seconds):
    """Where a time is, as a reader would find it: from the labels of the axis."""
    script = "return [...arguments[0].querySelectorAll('text')].map(e => [e.textContent, e.getBoundingClientRect()])"
    labels = [(text, box["x"] + box["width"] / 2) for text, box in page.run(script, plot)]
    (first, left), (second, right), *_ = [(float(text[:-2]), x) for text, x in labels if re.fullmatch(r"\S+ s", text)]
    box = page.box(plot)
    return left + (seconds - first) / (second - first) * (right - left), box.y + box.height / 2


def reading(page, title):
    return page.one(".panels figure", f"{title} peak").find_element("css selector", ".reading").text


def time_labels(page):
    script = "return [...document.querySelectorAll('.panels .plot, #stacked .plot')].map(e => e.querySelector('svg'))"
    texts = "return arguments[0].map(svg => [...svg.querySelectorAll('text')].map(e => e.textContent))"
    return [[text for text in chart if text.endswith(" s")] for chart in page.run(texts, page.run(script))]


def test_one_cursor_reads_out_every_chart(open_page, spiky):
    page = open_page(spiky)
    page.point(place(page, plot_of(page, "heap"), 40))
    assert reading(page, "heap") == reading(page, "host memory") == "400 MiB at 40 s, epoch 0, step 39"
    assert reading(page, "threads") == "1 at 40 s, epoch 0, step 39"
    assert page.texts("#processes .reading") == ["400 MiB"]
    lines = [page.box(page.one(f".panels figure:nth-child({n}) .cursor")).x for n in (1, 3)]
    assert lines[0] == lines[1] > 0


def test_the_readout_has_the_phase_and_a_findings_floor(open_page, leaky):
    page = open_page(leaky)
    plot_of(page, "shared memory").send_keys(Keys.HOME, *[Keys.RIGHT] * 13)
    assert reading(page, "shared memory") == "36.0 MiB at 4 min 2 s, epoch 2, train"
    assert reading(page, "npu:1").startswith("live: 900 MiB, reserved: 1.2 GiB at 4 min 2 s")
    assert page.text(".finding .reading").startswith("36.0 MiB at 4 min 2 s")


@pytest.mark.parametrize(("kind", "width"), [("mouse", 1280), ("touch", 390)])
def test_a_moment_draws_its_flame_graph_and_a_stretch_what_grew(open_page, spiky, kind, width):
    page = open_page(spiky, width)
    plot, whole = plot_of(page, "heap"), time_labels(page)
    page.point(place(page, plot, 20), press=True, kind=kind)
    assert page.text("#flame-total") == page.text("#chosen") == "Held at 20 s, epoch 0, step 19: heap 400 MiB"
    assert not page.all(".box", "train.py:69")

    page.point(*(place(page, plot, seconds) for seconds in (50, 55, 61)), press=True, kind=kind)
    assert page.text("#flame-total") == "What grew from 50 s to 61 s: heap 1.2 GiB"  # 1.25, as Python rounds it
    assert page.texts(".box") == ["all", "main (train.py:69)", "concatenate (transformers/utils.py:86)"]
    assert all(labels and all(49 < float(label[:-2]) < 62 for label in labels) for labels in time_labels(page))
    page.click("#whole-run")
    assert time_labels(page) == whole


def test_all_of_it_by_keyboard(open_page, spiky):
    page = open_page(spiky)
    for _ in range(12):
        page.press(Keys.TAB)
        if page.run("return document.activeElement.matches('.panels .plot')"):
            break
    page.press(Keys.HOME, *[Keys.RIGHT] * 60, Keys.ENTER)
    assert page.text("#flame-total") == "Held at 61 s, epoch 0, step 60: heap 1.6 GiB"
    page.press(Keys.RIGHT, Keys.RIGHT, holding=Keys.SHIFT)
    page.press(Keys.ENTER)
    assert page.text("#flame-total") == "What grew from 61 s to 63 s: heap 0, while other stacks fell by 1.2 GiB"
    page.press(Keys.ESCAPE)
    whole = time_labels(page)
    page.press("+")
    assert time_labels(page) != whole
    page.press("-", "-")
    assert time_labels(page) == whole


def test_a_peak_and_a_warning_are_marked_and_open_their_moments(open_page, spiky):
    page = open_page(spiky)
    assert page.texts("#marks button") == ["survived failure, at 30.5 s", "host memory peak 1.6 GiB, at 61 s"]
    plot = plot_of(page, "heap")
    for kind, seconds in (("warning", 30.5), ("peak", 61)):
        mark = page.box(plot.find_element("css selector", f".mark.{kind}"))
        assert mark.x + mark.width / 2 == pytest.approx(place(page, plot, seconds)[0], abs=2)
    page.click("#marks button", "peak")
    assert page.text("#flame-total") == "Held at 61 s, epoch 0, step 60: heap 1.6 GiB"
    assert 0 < page.box(page.one("#flame-graph")).y < 700


def test_the_death_is_on_every_chart_and_opens_what_ran_out(open_page, full_device):
    page = open_page(full_device)
    assert len(page.all(".panels .mark.death")) == len(page.all(".panels .plot")) > 2
    page.select("#flame-resource", "heap")
    page.click("#post-mortem button")
    assert page.text("#flame-total") == "Held at 2 min 1 s, step 120: gpu:1 1000 MiB"
    assert page.value("#stacked-resource") == "gpu:1"


def test_memory_is_stacked_by_site_and_a_site_leads_to_its_box(open_page, spiky):
    page = open_page(spiky)
    key = [page.text("#stacked-key li", line) for line in (":69", ":40", ":41")]
    assert key == [
        "1.2 GiB train.py:69 in main, via concatenate (utils.py)",
        "296 MiB train.py:40 in main",
        "100 MiB train.py:41 in main",
    ]
    page.click("#stacked-key button", ":69")
    assert page.texts(".box.match") == ["concatenate (transformers/utils.py:86)"]
    page.point(place(page, page.reveal(page.one("#stacked .plot")), 20))
    assert page.text("#stacked-key li", ":69").startswith("0 ")
    assert page.text("#stacked .reading").startswith("400 MiB at 20 s")


def test_a_peak_has_a_card_with_its_uses_that_opens_its_moment(open_page, large_batch):
    page = open_page(large_batch)
    assert re.match("gpu:0 peak 800 MiB .*step 20.* usually 100 MiB .*[+]700 MiB train.py:12", page.text(".peak-card"))
    assert page.texts(".peak-card .legend li") == ["100 MiB parameters", "700 MiB activations"]
    parameters, activations = (page.box(part).width for part in page.all(".uses i"))
    assert activations == pytest.approx(7 * parameters, rel=0.02)
    page.click(".peak-card button")
    assert page.text("#flame-total") == "Held at 20.5 s, epoch 0, step 20: gpu:0 800 MiB"

    page.select("#stacked-by", "use")
    assert page.texts("#stacked-key b") == ["700 MiB", "100 MiB"]
    page.one("#stacked .plot").send_keys(Keys.HOME)
    assert [page.text("#stacked-key li", use) for use in ("activations", "parameters")] == [
        "200 MiB activations",
        "100 MiB parameters",
    ]


def test_a_notebook_has_the_same_charts(open_page, spiky, tmp_path):
    (tmp_path / "cell.html").write_text("<meta charset=utf-8>" + leaktrace.open(spiky).charts()._repr_html_(), "utf-8")
    on_page = open_page(spiky).texts(".panels figcaption")
    page = open_page(tmp_path / "cell.html")
    page.browser.switch_to.frame(0)
    assert page.settle().texts(".panels figcaption") == on_page
    plot_of(page, "heap").send_keys(Keys.HOME, Keys.RIGHT, Keys.ENTER)
    assert page.text("#flame-total") == "Held at 2 s, epoch 0, step 1: heap 400 MiB"
