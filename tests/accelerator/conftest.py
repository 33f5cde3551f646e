import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from accelerator.softgpu.build import build_softgpu
from support.interpreters import interpreter
from support.lines import line_with
from support.plugin import DEVICE, build_plugin
from support.running import GIB

import leaktrace

PROGRAMS = Path(__file__).with_name("programs")
HARDWARE = os.environ.get("LEAKTRACE_TEST_DEVICE")
SETTINGS = {"native": None, "expandable": "expandable_segments:True", "async": "backend:cudaMallocAsync"}
_HAS = "import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))"


@dataclass
class Target:
    """A framework on a device, under one setting of its allocator."""

    framework: str
    setting: str
    python: str
    kind: str
    env: dict = field(default_factory=dict)

    @property
    def device(self):
        return f"{self.kind}:0"

    def command(self, scene):
        return [self.python, PROGRAMS / "scenes.py", self.framework, self.kind, scene]


@pytest.fixture(scope="session")
def softgpu(tmp_path_factory):
    return {**build_softgpu(interpreter("cuda"), tmp_path_factory.mktemp("softgpu")), "NO_KERNELS": 1}


@pytest.fixture(scope="session", params=[*(f"torch {name}" for name in SETTINGS), "paddle native"])
def target(request, tmp_path_factory):
    framework, setting = request.param.split()
    env = {"PYTORCH_CUDA_ALLOC_CONF": SETTINGS[setting]}
    if HARDWARE:
        python = os.environ["LEAKTRACE_TEST_CUDA_PYTHON"]
        if subprocess.call([python, "-c", _HAS, framework]) or (setting != "native" and HARDWARE != "gpu"):
            pytest.skip(f"{request.param} is not for {HARDWARE} in {python}")
        return Target(framework, setting, python, HARDWARE, env)
    if framework == "torch":
        return Target(framework, setting, interpreter("cuda"), "gpu", {**request.getfixturevalue("softgpu"), **env})
    python = interpreter("current")
    return Target(framework, setting, python, DEVICE[:-2], build_plugin(python, tmp_path_factory.mktemp("plugin")))


@pytest.fixture
def play(target, run_traced):
    """Traces a scene, and prints all that it said."""

    def run(scene, **env):
        options = {"env": {**target.env, **env}, "summary": True, "timeout": 600, "memory": 16 * GIB}
        result = run_traced(target.command(scene), **options)
        print(result.stdout, result.stderr[-5000:])
        result.opened = leaktrace.open(result.trace)
        return result

    return run


@pytest.fixture(scope="session")
def line_of():
    return lambda comment: line_with(PROGRAMS / "scenes.py", comment)
