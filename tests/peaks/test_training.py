"""Peaks of real training: by use, against sizes that can be computed, and the advice."""

import json

import pytest
from support.plugin import DEVICE, build_plugin

import leaktrace

ONE_THREAD = {"OMP_NUM_THREADS": "1"}


def peak_of(result, resource):
    (peak,) = leaktrace.open(result.trace).peaks.query("resource == @resource").itertuples()
    return peak


def check_uses(peak, known):
    assert {use: peak.uses[use] for use in known["sizes"]} == pytest.approx(known["sizes"], rel=0.05)
    # Each layer's output is saved, and the pass in progress has up to three more in hand.
    assert 0.95 * known["layers"] <= peak.uses["activations"] / known["layer"] <= 1.05 * (known["layers"] + 3)
    assert sum(peak.uses.values()) == peak.amount


@pytest.mark.parametrize("framework", ["torch", "paddle"])
def test_uses_on_the_host(run_traced, torch_python, programs, framework):
    options = ["--sample-bytes", 65536]  # by default, one stray sample is 6% of so small a batch
    result = run_traced([torch_python, programs / "sized_model.py", framework, 2048], options=options, env=ONE_THREAD)
    peak = peak_of(result, "resident")
    check_uses(peak, json.loads(result.stdout))
    assert peak.phase == "train"


@pytest.mark.parametrize("python", ["paddle_python", "old_paddle_python"])
def test_a_peak_inside_a_step_on_a_device(run_traced, programs, tmp_path, request, python):
    interpreter = request.getfixturevalue(python)
    command = [interpreter, programs / "sized_model.py", "paddle", 2048, DEVICE]
    result = run_traced(command, env={**ONE_THREAD, **build_plugin(interpreter, tmp_path)}, summary=True)
    known, peak = json.loads(result.stdout), peak_of(result, "device")
    if python == "paddle_python":  # the counter of 2.6 reads 0 for a custom device
        assert peak.amount == pytest.approx(known["counted"], rel=0.01)
    check_uses(peak, known)
    assert ["net(batch)" in site["source"] for site in peak.sites if site["use"] == "activations"][0]
    assert "paddle.distributed.fleet.utils.recompute" in peak.advice
    assert f"{DEVICE} peak" in result.stderr


@pytest.mark.parametrize(
    ("scene", "phase", "step", "advice"),
    [("odd batch", "train", 6, "Cap the size of a batch"), ("gradients on", "eval", 10, "torch.no_grad()")],
)
def test_advice(run_traced, torch_python, programs, scene, phase, step, advice):
    peak = peak_of(run_traced([torch_python, programs / "misuses.py", scene], env=ONE_THREAD), "resident")
    assert (peak.phase, peak.step, peak.sites[0]["use"]) == (phase, step, "activations")
    assert advice in peak.advice


def test_the_rank_of_a_job_that_starts_its_own(run_traced, torch_python, programs, tmp_path):
    result = run_traced(
        [torch_python, programs / "own_ranks.py", tmp_path / "meeting"], env={"GLOO_SOCKET_IFNAME": "lo"}
    )
    processes = leaktrace.open(result.trace).processes
    assert processes["rank"][processes.role == "main"].tolist() == [0, 1]
    assert peak_of(result, "resident").rank == 1
