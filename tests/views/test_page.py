"""What the page says, and how it looks, in Chromium and Firefox."""

import re

import pytest
from views import browsers, traces

import leaktrace
from leaktrace.report.words.text import visible


def test_the_answer_is_on_the_first_screen(open_page, leaky):
    page = open_page(leaky)
    assert page.text("h1").startswith("1 leak")
    for words in ("shared memory", "+18.0 MiB per epoch", "train.py:41", "for images in val_loader:", "/dev/shm"):
        assert words in page.text(".finding")
    card = page.box(page.one(".finding"))
    assert card.y + card.height < 720
    page.click(".finding summary")
    assert "evaluate(model, val_loader)" in page.text(".finding")


def test_the_post_mortem_comes_first_and_every_section_is_there(open_page, killed):
    page = open_page(killed)
    sections = [section.get_attribute("id") for section in page.all("section")]
    assert sections[:2] == ["post-mortem", "verdict"]
    assert sections[-6:] == ["timeline", "stacked", "stacks", "growing", "reconciliation", "processes"]
    assert page.text("h1").startswith("The job died: killed")
    assert all(words in page.text("#timeline") for words in ("epoch 0", "eval", "shm 512 MiB", "npu:1", "reserved"))
    first, second = (page.box(page.one(".rank", f"rank {rank}")) for rank in (0, 1))
    assert first.y == second.y
    assert first.x < second.x


def test_light_and_dark_recolour_the_charts_too(open_page, browser, healthy):
    def colours(page):
        return page.style("body", "backgroundColor"), page.style(".calm .line", "stroke")

    assert colours(open_page(healthy)) == ("rgb(255, 255, 255)", "rgb(33, 102, 192)")
    with browsers.start("firefox" if browser.name == "firefox" else "chromium", dark=True) as dark:
        page = browsers.Page(dark).open(healthy.with_suffix(".html"))
        assert colours(page) == ("rgb(20, 23, 28)", "rgb(108, 176, 255)")


def test_each_rank_has_its_part_of_a_leak_on_the_card_and_in_the_graph(open_page, uneven):
    page = open_page(uneven)
    assert "in workers, rank 0 (75%), rank 1 (25%)" in page.text(".finding h2")
    assert page.texts(".by-rank tr") == ["rank 0+120 MiB", "rank 1+40.0 MiB"]
    first, second = (page.box(bar).width for bar in page.all(".by-rank i"))
    assert first == pytest.approx(3 * second, rel=0.02)
    for rank, amount in ((0, "120 MiB"), (1, "40.0 MiB")):
        page.select("#flame-process", f"rank {rank}, all of it")
        assert page.text("#flame-total") == f"What the leaks have added: heap {amount}"


def test_what_ended_the_job_after_its_last_round_is_in_every_section(open_page, late_death):
    page = open_page(late_death)
    assert "heap 1.0 GiB at train.py:7" in page.text("#post-mortem")
    assert "heap +1.0 GiB train.py:7" in page.text("#growing")
    assert "heap +1.0 GiB" in page.text("#reconciliation")
    assert page.text("#stacked-key li", "train.py:7").startswith("1.0 GiB")
    assert "in use the whole machine's memory 9.0 GiB of 16.0 GiB" in page.text("#post-mortem")


def test_every_amount_of_growth_has_its_period(open_page, leaky):
    page = open_page(leaky)
    page.click(".finding summary")
    for selector, words in ((".finding details dd", "since"), (".by-rank", ""), ("#growing h2", ""), ("h2", "Where")):
        assert re.search(r"from [\d.]+ to [\d.]+ minutes into the run", page.text(selector, words))


def test_a_caption_says_whose_peak_it_gives(open_page, uneven):
    page = open_page(uneven)
    assert "peak 16 in process 6, 58 in the whole job" in page.text("figcaption", "descriptors")
    page.select("#flame-view", "peak")
    page.select("#flame-resource", "descriptors")
    assert page.text("#flame-total") == "Held at the peak: 58 descriptors"


def test_only_the_processes_of_a_job_that_goes_on_are_running(open_page, young, tmp_path):
    assert "running" in open_page(young).text("#processes")
    assert "still running" in open_page(young).text("#verdict")
    processes = open_page(traces.orphaned_ranks(tmp_path / "a.ltrace")).text("#processes")
    assert (processes.count("outlived the job's command"), processes.count("running")) == (2, 0)


def test_the_way_to_a_holder_is_drawn(open_page, held):
    page = open_page(held)
    assert page.texts(".way code") == ["__main__", "trainer", ".outputs", "[...]"]
    assert page.texts(".way small")[:2] == ["in train.py", traces.HOSTILE[0]]
    assert page.text(".way .holder") == ".outputs list, 96 items"


@pytest.mark.parametrize("trace", ["killed", "hostile"])
def test_a_narrow_window_can_be_read(open_page, request, trace):
    page = open_page(request.getfixturevalue(trace), width=390)
    assert page.run("return document.documentElement.scrollWidth - document.documentElement.clientWidth") == 0
    labels = page.run("""return [...document.querySelectorAll(".plot text")].map((text) => {
        const [label, chart] = [text, text.closest("svg")].map((one) => one.getBoundingClientRect());
        return [label.height, label.left - chart.left, chart.right - label.right];
    }).filter(([height]) => height)""")
    heights, lefts, rights = zip(*labels)
    assert min(heights) >= 12 and min(lefts) >= -1 and min(rights) >= -1
    assert min(page.box(cell).width for cell in page.all("#reconciliation td.quiet, #growing dd")) > 300


def test_the_header_has_room_for_underscores(open_page, uneven):
    page = open_page(uneven)
    size, height = (float(page.style("header code", name)[:-2]) for name in ("fontSize", "height"))
    assert height >= 1.4 * size


def test_hostile_words_stay_text(open_page, hostile, tmp_path):
    trace, shown = leaktrace.open(hostile), set(map(visible, traces.HOSTILE))
    trace.flamegraph().save(tmp_path / "graph.html")
    for name, value in (("graph-cell", trace.flamegraph()), ("charts-cell", trace.charts())):
        (tmp_path / f"{name}.html").write_text("<meta charset=utf-8>" + value._repr_html_(), encoding="utf-8")
    for path in (tmp_path / "graph.html", tmp_path / "graph-cell.html", tmp_path / "charts-cell.html", hostile):
        page = open_page(path)
        if "cell" in path.name:
            page.browser.switch_to.frame(0)
        assert page.settle().run("return [window.hacked, document.images.length]") == [None, 0]
        assert len(page.all("script:not([type])")) == 1
        labels = page.run("return [...document.querySelectorAll('.box.user, .box.library')].map(e => e.textContent)")
        assert set(labels) == {f"{word} ({word}:7)" for word in shown}
        page.browser.switch_to.default_content()
    assert set(page.texts(".finding dd code")) == shown
    assert set(page.texts("#stacked-key button")) < {f"{word}:7 in {word}" for word in shown}
    assert visible(traces.HOSTILE[0]) in page.texts("#stacked-resource option")


def test_an_empty_trace(open_page, empty):
    assert "Nothing was recorded" in open_page(empty).text("#verdict")


def test_a_crowded_trace_stays_under_3_mb_with_its_total_whole(open_page, crowded):
    page, total = open_page(crowded), f"heap {traces.SITES * traces.MIB / 2**30:.1f} GiB"
    assert crowded.with_suffix(".html").stat().st_size < 3_000_000
    assert "narrowest boxes are merged" in page.text("#stacks")
    assert page.text("#flame-total") == f"Held at the peak: {total}"
    assert page.texts(".rank h3") == [f"rank {rank}" for rank in range(8)]
    assert "8,000 workers" in page.text("#processes")
    page.click("#marks button")
    assert re.fullmatch(f"Held at 10 min.*: {total}", page.text("#flame-total"))
