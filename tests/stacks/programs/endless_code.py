"""Compiles more functions, and then more lines, than a process may define."""

import ctypes
import sys

probe = ctypes.CDLL(None)
template = (lambda: probe.probe_capture()).__code__

if sys.argv[1] == "functions":
    for pattern in ("<{}>", "{}.py"):
        for number in range(55_000):
            eval(template.replace(co_filename=pattern.format(number)))
        for file in (f"<late {pattern}>", f"late {pattern}"):
            eval(compile("probe.probe_mark(b'late')", file, "exec"))
else:
    for number in range(240_000):
        eval(template.replace(co_firstlineno=number + 1))
        if number in (0, 160_000, 210_000, 230_000):
            eval(compile("\n" * (number // 1000) + "probe.probe_mark(b'late')", "<late>", "exec"))
