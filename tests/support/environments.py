"""Builds the environments that the tests use, or those named. Usage: FOLDER [NAME...].

Standard library only: tests/run starts here.
An interpreter comes from the system, pyenv, PATH or conda-forge. Where there is none, the tests that need it skip.
"""

from __future__ import annotations

import os
import platform
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

VERSIONS = ("3.7", "3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.15")
FREE_THREADED = ("3.13t", "3.14t")
# Name: the Python version and its packages. The slowest to install come first.
ENVIRONMENTS = {
    "current": ("3.11", ["paddlepaddle==3.3.1", "torch==2.13.0", "setuptools"]),
    "old-paddle": ("3.10", ["paddlepaddle==2.6.2", "numpy<2", "setuptools"]),
    **{version: (version, ["numpy"]) for version in VERSIONS},
    **{version: (version, []) for version in FREE_THREADED},
    "installers": ("3.11", ["pipx", "uv"]),
}
# Libraries that go on top of `current`, whose PyTorch they share.
TRAINERS = [
    *("transformers==5.27.1", "accelerate==1.16.0", "lightning==2.6.6", "keras==3.16.0"),
    *("fastapi==0.168.4", "uvicorn==0.58.0", "joblib==1.6.0"),
]
CUDA = ("3.11", "torch==2.14.1", "numpy", "nvidia-cuda-crt==13.0.*")  # 5 GB, and built only if it is named
IS_WHOLE = "import ensurepip, sysconfig; open(sysconfig.get_path('include') + '/Python.h')"
CONDA = shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")


def run(*command: object) -> None:
    words = [str(word) for word in command]
    subprocess.run(words, check=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def find_python(version: str) -> str | None:
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    name = f"{version[:-1]}.*t" if version.endswith("t") else f"{version}.*[0-9]"
    # A distribution's build is what most users have, and it is a fifth faster than what pyenv compiles.
    system, on_path = (shutil.which(f"python{version}", path=path) for path in ("/usr/bin", None))
    for python in filter(None, [system, *sorted(pyenv.glob(f"versions/{name}/bin/python")), on_path]):
        # A pyenv shim is on PATH even for a version that it will not run.
        if subprocess.run([python, "-c", IS_WHOLE], capture_output=True).returncode == 0:
            return str(python)
    return None


def from_conda_forge(folder: Path, *packages: str) -> None:
    if not CONDA:
        raise LookupError(f"{packages[0]} is not on this machine, and there is no micromamba to install it")
    run(CONDA, "create", "--yes", "--prefix", folder, "--override-channels", "--channel", "conda-forge", *packages)


def from_npm(folder: Path, package: str) -> None:
    if not shutil.which("npm"):
        raise LookupError(f"there is no npm to fetch {package}")
    folder.mkdir()
    run("npm", "pack", package, "--pack-destination", folder)
    run("tar", "--extract", "--file", *folder.glob("*.tgz"), "--directory", folder)


def make_venv(folder: Path, python: str) -> None:
    run(python, "-m", "venv", folder)


def build_environment(folder: Path, version: str, *packages: str) -> None:
    if python := find_python(version):
        make_venv(folder, python)
    elif version.endswith("t"):
        from_conda_forge(folder, f"python={version[:-1]}=*_cp{version.replace('.', '')}", "pip")
    else:
        from_conda_forge(folder, f"python={version}", "pip")
    if packages:
        run(folder / "bin/python", "-m", "pip", "install", "--no-compile", "--prefer-binary", *packages)


def build_on_top(folder: Path, base: str, *packages: str) -> None:
    """An environment that also sees the packages of its neighbour `base`."""
    beneath = list(folder.with_name(base).glob("lib/python3.*/site-packages"))
    if not beneath:
        raise LookupError(f"there is no {base}")
    make_venv(folder, str(folder.with_name(base) / "bin/python"))
    next(folder.glob("lib/python3.*/site-packages")).joinpath("base.pth").write_text(f"{beneath[0]}\n")
    run(folder / "bin/python", "-m", "pip", "install", "--no-compile", "--prefer-binary", *packages)


def ensure(folder: Path, build, *wanted: str) -> bool:
    """Builds `folder` unless it already holds what is wanted. A link is the developer's own, and is left alone."""
    stamp = folder / ".built"
    if folder.is_symlink() or (stamp.exists() and stamp.read_text() == repr(wanted)):
        return True
    print(f"building {folder}", flush=True)
    shutil.rmtree(folder, ignore_errors=True)
    try:
        build(folder, *wanted)
    except (LookupError, subprocess.CalledProcessError) as error:
        print(f"no {folder.name}: {getattr(error, 'output', error)}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        return False
    stamp.write_text(repr(wanted))
    return True


def main(root: Path, names: list[str]) -> int:
    root.mkdir(parents=True, exist_ok=True)
    jobs = [
        partial(ensure, root / name, build_environment, version, *packages)
        for name, (version, packages) in ENVIRONMENTS.items()
    ]
    jobs.append(partial(ensure, root / "speedscope", from_npm, "speedscope@1.25.0"))  # for its file format's schema
    jobs.append(partial(ensure, root / "geckodriver", from_conda_forge, "geckodriver"))  # Debian's Firefox has none
    if platform.machine() == "x86_64":
        jobs.append(partial(ensure, root / "sysroot-2.17", from_conda_forge, "sysroot_linux-64=2.17"))
        jobs.append(partial(ensure, root / "aarch64", from_conda_forge, "python=3.13", "--platform=linux-aarch64"))
    own = find_python("{}.{}".format(*sys.version_info)) or sys.executable
    if not ensure(root / "dev", make_venv, os.path.realpath(own)):
        return 1
    if names:
        jobs.append(partial(ensure, root / "cuda", build_environment, *CUDA))
        return int(not all(job() for job in jobs if job.args[0].name in names))
    with ThreadPoolExecutor(3) as pool:
        built = list(pool.map(lambda job: job(), jobs))
    built.append(ensure(root / "trainers", build_on_top, "current", *TRAINERS))
    return int(os.environ.get("CI") == "true" and not all(built))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).absolute(), sys.argv[2:]))
