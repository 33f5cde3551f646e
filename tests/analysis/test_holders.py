"""Which branch of the agent's searches is a finding's holder, and what follows from it."""

import pytest
from support.synthetic_job import MIB, PACKAGES, TRAIN

import leaktrace
from leaktrace.report.json import report_record

SCRIPT = {"edge": "module", "name": "__main__", "file": "/job/train.py", "users": True}
NUMPY = f"{PACKAGES}/numpy/_core/_multiarray_umath.so!array_new"
IMAGING = f"{PACKAGES}/PIL/_imaging.so"
LAYER = f"{PACKAGES}/torch/nn/modules/linear.py:134:forward"
EACH = 8  # MiB in an epoch, as blocks of one


def variable(name, type="list", **more):
    return {"edge": "variable", "name": name, "type": type, **more}


def attribute(name, type, **more):
    return {"edge": "attribute", "name": name, "type": type, **more}


def items(count, type="ndarray", **more):
    return {"edge": "index", "name": "0", "type": type, "objects": count, **more}


def search(job, stack, live, *ways, reach="variables", graphs="counted"):
    """Each way is its references from a root, and then the MiB at its end or a row of `unseen`."""
    branches, held, unseen = [], [], []
    for *references, last in ways:
        number = 0
        for reference in references:
            branch = {"parent": number, "objects": 1, **reference}
            branches += [branch] * (branch not in branches)
            number = branches.index(branch) + 1
        if isinstance(last, dict):
            unseen.append({"branch": number, **last})
        else:
            held.append({"branch": number, "stack": stack, "resource": "heap", "bytes": last * MIB, "count": last})
    sought = [{"branch": 0, "stack": stack, "resource": "heap", "bytes": live * MIB, "count": live}]
    fields = {"reach": reach, "graphs": graphs, "sought": sought, "branches": branches, "held": held, "unseen": unseen}
    job.fact("search", process=job.main, **fields)


def grow(job, ways, *beneath, before=0, when=(2, 5, 11), **extent):
    """`ways` is a function of how many blocks have leaked."""
    stack = job.line(9, *beneath)
    job.add("heap", stack, before * MIB, before)
    for epoch, label in job.epochs():
        if label == TRAIN:
            job.add("heap", stack, EACH * MIB, EACH)
        elif epoch in when:
            kept = EACH * (epoch + 1)
            search(job, stack, before + kept, *ways(kept), **extent)
    return stack


def leak(job, *arguments, **options):
    grow(job, *arguments, **options)
    return job.diagnose()


def only_finding(diagnosis):
    (finding,) = report_record(diagnosis)["findings"]
    return finding


def test_a_lines_temporaries_are_not_taken_for_its_growth(job):
    """A search comes while the line runs. What it leaks is inside an extension, where none can see it."""
    stack = job.line(9)
    for epoch, label in job.epochs():
        kept = EACH * (epoch + 1)
        if label == TRAIN:
            job.add("heap", stack, EACH * MIB, EACH)
        elif epoch == 4:
            search(job, stack, kept, [SCRIPT, variable("axes", length=8), items(8), 20])
        elif epoch == 11:
            search(job, stack, kept, reach="everything")
    assert only_finding(job.diagnose())["kept_by"] is None


def test_the_holder_is_where_the_paths_part(job):
    def ways(n):
        images = {"edge": "key", "name": "images", "type": "list", "length": n}
        return [[SCRIPT, variable("log", "dict", length=2), images, items(n), n]]

    diagnosis = leak(job, ways)
    finding = only_finding(diagnosis)
    assert finding["kept_by"] == "log['images']"
    assert finding["holder"] == {
        "kind": "variable",
        "path": ["__main__", "log", "['images']", "[...]"],
        "file": "/job/train.py",
        "share": pytest.approx(1, abs=0.1),
        "capacity": None,
    }
    assert diagnosis.findings[0].items == pytest.approx(EACH, rel=0.1)
    trace = leaktrace.open(job.path)
    assert "log['images'] (list in " in repr(trace) and "→ [...] → ndarray" in repr(trace)
    assert trace.holders[["finding", "kept_by", "kind"]].to_numpy().tolist() == [[0, "log['images']", "variable"]]


def test_a_large_dataset_from_the_same_line_is_not_blamed(job):
    def ways(n):
        return [[SCRIPT, variable("data", length=900), items(900), 900], [SCRIPT, variable("kept"), items(n), n]]

    assert only_finding(leak(job, ways, before=900))["kept_by"] == "kept"


def test_nor_is_it_when_estimates_of_it_differ(job):
    def ways(n):
        return [[SCRIPT, variable("data", length=90_000), items(90_000), 850 + n]]

    assert only_finding(leak(job, ways, before=900))["holder"] is None


def test_nor_when_only_the_last_search_reached_it(job):
    dataset = [SCRIPT, variable("data", length=900), items(900), 900]
    assert only_finding(leak(job, lambda n: [dataset] * (n > 90), before=900))["holder"] is None


def test_a_window_on_the_newest_is_no_holder(job):
    assert only_finding(leak(job, lambda n: [[SCRIPT, variable("recent"), items(10), 10]]))["holder"] is None


def test_what_the_teardown_holds_comes_second(job):
    stack = grow(job, lambda n: [[SCRIPT, variable("kept"), items(n), n]], when=(8,))
    job.wait(1)
    search(job, stack, 96, [SCRIPT, variable("closing"), items(96), 96])
    assert only_finding(job.diagnose())["kept_by"] == "kept"


@pytest.mark.parametrize(("threads", "kept_by"), [(1, "ready (in produce)"), (12, None)])
def test_what_each_of_a_librarys_threads_has_is_no_holder(job, threads, kept_by):
    frame = {"edge": "frame", "name": "produce", "own_name": "produce", "objects": threads}
    finding = only_finding(leak(job, lambda n: [[frame, variable("ready", objects=threads), items(n), n]]))
    assert finding["kept_by"] == kept_by


def test_memory_that_a_line_replaces_through_two_callers(job):
    leaf = "/job/train.py:12:capture:keep()"
    at_rest, in_training = (job.stack(f"/job/train.py:{line}:main:run()", leaf) for line in (20, 30))
    for epoch, label in job.epochs():
        if label == TRAIN:
            job.add("heap", at_rest, EACH * MIB, EACH)
            kept = EACH * (epoch + 1)
            search(job, in_training, kept, [SCRIPT, variable("hooks"), items(kept), kept])
    assert only_finding(job.diagnose())["kept_by"] == "hooks"


def test_models_that_are_garbage_take_their_threads_with_them(job):
    def ways(n):
        job.add("thread", job.line(21, LAYER), 0, 2)
        return [[{"edge": "garbage"}, items(n, "Regressor"), n]]

    finding = only_finding(leak(job, ways, LAYER, when=range(12), reach="everything"))
    assert (finding["resource"], finding["kept_by"], finding["holder"]["kind"]) == ("thread", None, "garbage")
    assert "gc.collect()" in finding["advice"]


def test_threads_that_each_keep_a_part_are_one_mistake(job):
    def ways(n):
        job.add("thread", job.line(22), 0, 2)
        frame = {"edge": "frame", "name": "produce", "own_name": "produce", "users": True, "objects": n // 4}
        return [[frame, variable("ready", objects=n // 4), items(n), n]]

    finding = only_finding(leak(job, ways, when=range(12)))
    assert (finding["resource"], finding["kept_by"]) == ("thread", "ready")
    assert finding["advice"].startswith("Each of many threads has its own ready")


@pytest.mark.parametrize(("kind", "findings"), [("Parameter", 1), ("Tensor", 2)])
def test_kept_models_take_their_gradients_with_them(job, kind, findings):
    def ways(n):
        job.add("heap", job.line(12, LAYER), 3 * MIB)
        return [[SCRIPT, variable("kept"), items(n, kind), n]]

    assert len(leak(job, ways, LAYER, when=range(12)).findings) == findings


ADVICE = {
    "handle": ([attribute("_forward_pre_hooks", "dict")], [], "remove()"),
    "metric": (
        [attribute("auroc", "AUROC", module="torchmetrics.auroc"), attribute("preds", "list")],
        [],
        "auroc.reset()",
    ),
    "task": ([attribute("done", "Event", module="asyncio.locks"), attribute("_waiters", "deque")], ["Task"], "Cancel"),
    "error": ([attribute("errors", "list")], ["ValueError", "traceback"], "str(error)"),
    "cycle": ([attribute("forever", "cycle")], [], "yield from"),
    "finalize": ([attribute("ends", "type", own_name="finalize"), attribute("_registry", "dict")], [], "bound method"),
}


@pytest.mark.parametrize(("route", "beyond", "advice"), ADVICE.values(), ids=ADVICE)
def test_advice_follows_the_cause_on_the_path(job, route, beyond, advice):
    rest = [{"edge": "unnamed", "type": kind} for kind in beyond]
    way = [SCRIPT, variable("run", "Run"), *route]
    assert advice in only_finding(leak(job, lambda n: [[*way, items(n), *rest, n]]))["advice"]


def test_a_chain_is_held_by_its_newest_link(job):
    def ways(n):
        head, link = [SCRIPT, variable("decoder", "Decoder"), attribute("state", "State")], attribute("before", "State")
        return [[*head, *[link] * depth, n // 8] for depth in range(8)]

    finding = only_finding(leak(job, ways))
    assert finding["kept_by"] == "decoder.state"
    assert finding["holder"]["path"] == ["__main__", "decoder", ".state", ".before"]
    assert finding["advice"].startswith("Each State refers to the one before it")


def test_nested_layers_are_no_chain(job):
    layer = [attribute("_modules", "dict"), {"edge": "key", "name": "block", "type": "Block"}]
    hooks = [SCRIPT, variable("model", "Block"), *layer * 3, attribute("_forward_hooks", "OrderedDict")]
    finding = only_finding(leak(job, lambda n: [[*hooks, items(n), n]]))
    assert finding["kept_by"] == "model.block.block.block._forward_hooks"
    assert "remove()" in finding["advice"]


def test_what_each_layer_keeps_is_named_after_their_class(job):
    def ways(n):
        table = [SCRIPT, variable("model", "Sequential"), attribute("_modules", "dict", length=2)]
        layers = [{"edge": "key", "name": name, "type": "Norm"} for name in "01"]
        return [[*table, layer, attribute("seen", "list"), items(n // 2), n // 2] for layer in layers]

    assert only_finding(leak(job, ways))["kept_by"] == "Norm.seen"


@pytest.mark.parametrize(("lengths", "found"), [((5, 1), {"most": 5, "rest": 3}), ((1, 1), {"most": 8})])
def test_two_holders_of_one_lines_blocks_are_two_mistakes_unless_they_fill_together(job, lengths, found):
    def ways(n):
        holders = zip(("most", "rest"), (5, 3), lengths)
        return [[SCRIPT, variable(name, length=n * each), items(n), n * part // 8] for name, part, each in holders]

    growths = {finding.holder.path: finding.growth / MIB for finding in leak(job, ways).findings}
    assert growths == pytest.approx(found, rel=0.15)
    assert ("about 60% of it" in repr(leaktrace.open(job.path))) == (len(found) == 1)


@pytest.mark.parametrize(("size", "verdict"), [(2000, "no leak"), (40_000, "leak")])
def test_a_buffer_that_is_made_whole_and_then_written(job, size, verdict):
    job.add("heap", job.line(6), size * MIB)
    for step, _ in enumerate(job.epochs()):
        job.resident(job.main, (20 + 25 * step) * MIB)
    report = report_record(job.diagnose())
    (buffer,) = report["filling"] + report["findings"]
    assert (report["verdict"], buffer["line"], buffer["bound"]["amount"]) == (verdict, 6, size * MIB)
    assert buffer["bound"]["work_left"]["epoch"] == pytest.approx((size - 600) / 50, rel=0.1)
    assert "once it is all written" in " ".join(repr(leaktrace.open(job.path)).split())


@pytest.mark.parametrize(("view", "advice"), [(64, "Keep view.copy()"), (90_000, "never emptied")])
def test_a_small_view_is_the_mistake_and_not_its_list(job, view, advice):
    base = {"edge": "base", "type": "ndarray", "length": 100_000}
    finding = only_finding(leak(job, lambda n: [[SCRIPT, variable("cuts"), items(n, length=view), base, n]]))
    assert advice in finding["advice"]


def test_a_bound_that_fits_is_no_leak(job):
    diagnosis = leak(job, lambda n: [[SCRIPT, variable("replay", "deque", length=n, capacity=400), items(n), n]])
    report = report_record(diagnosis)
    (filling,) = report["filling"]
    assert (report["verdict"], filling["kept_by"], filling["holder"]["capacity"]) == ("no leak", "replay", 400)
    assert filling["bound"]["amount"] == pytest.approx(400 * MIB, rel=0.05)
    assert filling["bound"]["work_left"]["epoch"] == pytest.approx((400 - 96) / EACH, rel=0.1)
    assert "It will have 400 MiB at its bound of 400 items" in " ".join(repr(leaktrace.open(job.path)).split())


def test_a_bound_that_does_not_fit_is_the_finding(job):
    replay = {"name": "replay", "type": "deque", "capacity": 20_000}
    finding = only_finding(leak(job, lambda n: [[SCRIPT, variable(**replay, length=n), items(n), n]]))
    assert finding["bound"]["fits"] is False
    assert finding["advice"].startswith("replay has room for 20,000 items")


def test_a_bound_on_half_of_the_growth_excuses_nothing(job):
    replay = {"name": "replay", "type": "deque", "capacity": 400}
    finding = only_finding(leak(job, lambda n: [[SCRIPT, variable(**replay, length=n // 2), items(n // 2), n // 2]]))
    assert (finding["kept_by"], finding["bound"]) == ("replay", None)


def test_growth_long_after_a_bound_was_met_is_a_leak(job):
    replay = {"name": "replay", "type": "deque", "capacity": 50}
    finding = only_finding(leak(job, lambda n: [[SCRIPT, variable(**replay, length=n), items(n), n]], when=(2, 4)))
    assert (finding["bound"], finding["holder"]["capacity"]) == (None, None)


@pytest.mark.parametrize(("reach", "kind"), [("everything", "native"), ("libraries", None), ("variables", None)])
def test_native_needs_a_search_that_finished(job, reach, kind):
    finding = only_finding(leak(job, lambda n: [], NUMPY, reach=reach))
    assert (finding["kept_by"], finding["holder"] and finding["holder"]["kind"]) == (None, kind)


@pytest.mark.parametrize(("growing", "kept_by"), [(True, "pages"), (False, None)])
def test_objects_of_the_library_that_allocates_may_keep_it_out_of_sight(job, growing, kept_by):
    def ways(n):
        unseen = {"of": "objects", "count": n if growing else 50, "library": IMAGING}
        return [[SCRIPT, variable("pages"), items(unseen["count"], "Image"), unseen]]

    finding = only_finding(leak(job, ways, f"{IMAGING}!ImagingNew", reach="everything"))
    assert (finding["kept_by"], bool(finding["holder"])) == (kept_by, growing)


@pytest.mark.parametrize(
    ("nodes", "graphs", "kept_by"),
    [([100, 200, 400], "counted", "total"), ([100, 30, 400], "counted", None), ([100, 200, 400], "cut", None)],
)
def test_a_graph_must_be_seen_to_grow_in_every_search(job, nodes, graphs, kept_by):
    counts = iter(nodes)

    def ways(n):
        sizes = {"loss": 900, "total": next(counts)}
        return [[SCRIPT, variable(name, "Tensor"), {"of": "nodes", "count": size}] for name, size in sizes.items()]

    assert only_finding(leak(job, ways, LAYER, graphs=graphs))["kept_by"] == kept_by


def test_a_tree_that_makes_no_sense_gives_no_holder(job):
    ways = [[{"edge": "module", "parent": 7}, variable("kept", parent=2), items(9, parent=1 << 20), 96]]
    assert only_finding(leak(job, lambda n: ways))["holder"] is None
