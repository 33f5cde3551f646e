"""Builds a software GPU on which PyPI's CUDA build of PyTorch runs its own allocators."""

import re
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
_NVML = """
int nvmlDeviceGetCount_v2(unsigned *count) { return *count = 2, 0; }
int nvmlDeviceGetComputeRunningProcesses(void *device, unsigned *count, void *processes) { return *count = 0; }
int nvmlDeviceGetComputeRunningProcesses_v3(void *device, unsigned *count, void *processes) { return *count = 0; }
"""


def build_softgpu(python, folder):
    """Returns the variables that put a job on it."""
    packages = Path(_output(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))").strip())
    libraries = sorted(packages.glob("torch/lib/*.so"))
    needed = _output("nm", "--dynamic", "--undefined-only", *libraries)
    flags = ["-O1", "-fPIC", f"-I{packages}/nvidia/cu13/include", "-c", "-o"]

    _output("cc", "-D_GNU_SOURCE", *flags, folder / "driver.o", HERE / "driver.c")
    _link(folder, "libcuda.so.1", "driver.o", re.findall(r" (cu[A-Z]\w+)$", needed, re.MULTILINE))

    _output("c++", "-std=c++20", *flags, folder / "runtime.o", HERE / "runtime.cc")
    (folder / "versions").write_text("libcudart.so.13 { global: cuda*; __cuda*; local: *; };")
    versioned = f"-Wl,--version-script={folder}/versions"
    _link(folder, "libcudart.so.13", "runtime.o", re.findall(r" (\w+)@libcudart", needed), versioned, "-lstdc++")

    (folder / "nvml.c").write_text(_NVML)  # expandable segments ask it about fabric access
    _output("cc", *flags, folder / "nvml.o", folder / "nvml.c")
    asked = re.findall(rb"\bnvml[A-Z]\w+", (packages / "torch/lib/libc10_cuda.so").read_bytes())
    _link(folder, "libnvidia-ml.so.1", "nvml.o", ["nvmlInit", *(name.decode() for name in asked)])
    # PyTorch's RPATH leads to the real runtime, so only one that is loaded already can take its place.
    return {"LD_LIBRARY_PATH": folder, "LD_PRELOAD": folder / "libcudart.so.13"}


def _link(folder, name, code, wanted, *flags):
    """Whatever else is wanted does nothing, and succeeds."""
    defined = set(_output("nm", "--defined-only", folder / code).split())
    rest = folder / f"{name}.c"
    rest.write_text("".join(f"int {function}(void) {{ return 0; }}\n" for function in sorted({*wanted} - defined)))
    _output(
        "cc", "-shared", "-fPIC", f"-Wl,-Bsymbolic,-soname,{name}", folder / code, rest, *flags, "-o", folder / name
    )


def _output(*command):
    return subprocess.check_output([str(word) for word in command], text=True)
