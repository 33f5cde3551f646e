"""From 3.15 Python keeps each thread's state in a thread-local variable. Not every build is a single program."""

import shutil

import pytest
from stacks.probing import FLAGS, PROGRAMS, SOURCES
from support import machines
from support.running import run_bounded


@pytest.mark.parametrize("find_machine", [machines.here, machines.aarch64])
def test_a_librarys_variable_is_read_in_each_thread_unless_it_came_by_dlopen(find_machine, compile_c, tmp_path):
    machine = find_machine()
    library = compile_c(PROGRAMS / "thread_variable.c", shared=True, compiler=machine.compiler)
    parts = [PROGRAMS / "thread_places.c", PROGRAMS / "probe.c", *SOURCES]
    main = compile_c(*parts, *FLAGS, "-O0", shared=True, compiler=machine.compiler)  # as the shim, it is a library
    program = compile_c(main, "-Wl,--no-as-needed", library, compiler=machine.compiler)
    result = run_bounded(machine.command(program, shutil.copy(library, tmp_path)))
    assert (result.status, result.stdout.split()) == (0, ["read", "read", "refused"])
