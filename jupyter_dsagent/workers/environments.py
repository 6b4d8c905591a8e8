"""Build an engine's own virtual environment."""

import shutil
import subprocess
import sys
from pathlib import Path

from ..runtime.engines.catalog import ENGINES, environment, python_in, variable
from ..runtime.errors import DSAgentError
from ..runtime.shell import command_line

LINES_QUOTED = 3
OLDEST_MINOR = 10  # of Python 3, that the engines and the driver run on


def install(name: str) -> Path:
    """Build the environment afresh, and return its folder. A failure leaves the old one."""
    spec, folder = ENGINES[name], environment(name)
    python = _python_for(name)
    # Virtual environments cannot move, so it is the old one that steps aside.
    previous = folder.with_name(f"{name}.previous")
    shutil.rmtree(previous, ignore_errors=True)
    if folder.exists():
        folder.rename(previous)
    try:
        _run(spec.title, python, "-m", "venv", folder)
        pip = python_in(folder), "-I", "-m", "pip", "--disable-pip-version-check"
        _run(spec.title, *pip, "install", "--prefer-binary", *spec.requirements)
        pins = _run(spec.title, *pip, "freeze")
        (folder / "requirements.txt").write_text(pins, encoding="utf-8")
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        if previous.exists():
            previous.rename(folder)
        raise
    shutil.rmtree(previous, ignore_errors=True)
    return folder


def _python_for(name: str) -> str:
    """Return our own interpreter, or an older one on the PATH if ours is too new."""
    spec = ENGINES[name]
    if sys.version_info[:2] <= spec.newest_python:
        return sys.executable
    major, newest = spec.newest_python
    for minor in range(newest, OLDEST_MINOR - 1, -1):
        if found := _find_python(f"{major}.{minor}"):
            return found
    raise DSAgentError(
        f"{spec.title} needs Python {major}.{newest} or older. Put python{major}.{newest} on the "
        f"PATH (on Windows, `py -{major}.{newest}` must start it), or run "
        f"`{command_line('pip', 'install', *spec.requirements)}` in such an environment and set "
        f"{variable(name)}."
    )


def _find_python(version: str) -> str | None:
    """On Windows every version is python.exe, and the launcher `py` knows where each one is."""
    if found := shutil.which(f"python{version}"):
        return found
    if not (launcher := shutil.which("py")):
        return None
    script = "import sys; sys.stdout.buffer.write(sys.executable.encode())"
    done = subprocess.run([launcher, f"-{version}", "-c", script], capture_output=True, check=False)
    return None if done.returncode else done.stdout.decode()


def _run(title: str, *command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        last = (done.stderr or done.stdout).strip().splitlines()[-LINES_QUOTED:]
        raise DSAgentError(f"Installing {title} failed: {' '.join(last)}")
    return done.stdout
