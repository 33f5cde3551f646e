import functools

import pytest
from stacks.probing import FLAGS, PROGRAMS, SOURCES, run_probed


@pytest.fixture(scope="session")
def build_probe(compile_c):
    @functools.cache
    def build(compiler):
        return compile_c(PROGRAMS / "probe.c", *SOURCES, *FLAGS, shared=True, compiler=compiler)

    return build


@pytest.fixture(scope="session")
def probe_python(build_probe, compile_c, tmp_path_factory):
    """Runs a script of programs/ with the probe preloaded, and returns its `Log`."""
    callbacks = compile_c(PROGRAMS / "callbacks.c", shared=True)

    def run(python, script, *arguments, **env):
        env = {"LD_PRELOAD": build_probe("cc"), "CALLBACKS": callbacks, "PYTHONDONTWRITEBYTECODE": 1, **env}
        return run_probed([python, PROGRAMS / script, *arguments], tmp_path_factory.mktemp("probed"), env)

    return run
