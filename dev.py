"""Set up .venv if it is missing or out of date, then run one of the project's tasks."""

import argparse
import os
import subprocess
import sys
import venv
from pathlib import Path

PROJECT = "jupyter_dsagent"
ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")

# Further arguments go to a task's last command.
TASKS = {
    "install": [],
    "demo": [["dsagent", "demo"]],
    "test": [["python", "-m", "pytest"]],
    "format": [["ruff", "check", "--fix"], ["ruff", "format"]],
    "lint": [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]],
    "extension": [["python", "labextension/build.py"]],
}


def run(program: str, *arguments: str) -> None:
    path = os.pathsep.join([str(PROGRAMS), os.environ.get("PATH", os.defpath)])
    command = [str(PROGRAMS / program), *arguments]
    # Without cached bytecode, every worker would compile the libraries anew.
    environment = os.environ | {"PATH": path, "PYTHONDONTWRITEBYTECODE": ""}
    if status := subprocess.call(command, cwd=ROOT, env=environment):
        sys.exit(status)


def install(extra: str) -> None:
    """Install the project once for each state of what the installer reads."""
    inputs = [ROOT / "pyproject.toml", ROOT / "labextension" / "dist" / "package.json"]
    state = b"".join(file.read_bytes() for file in inputs)
    stamp = ENVIRONMENT / f"installed-{extra}"
    if stamp.exists() and stamp.read_bytes() == state:
        return
    if not (ENVIRONMENT / "pyvenv.cfg").exists():
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    print(f"Installing into {ENVIRONMENT.name}, which is done once.", flush=True)
    # The tests that install the project share uv's cache.
    run("python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "uv>=0.8")
    options = ["--quiet", "--python", str(ENVIRONMENT)]
    # The demo imports a small part of what is installed, and compiles that as it goes.
    if extra == "dev":
        options.append("--compile-bytecode")
    run("uv", "pip", "install", *options, "--reinstall-package", PROJECT, "-e", f".[{extra}]")
    stamp.write_bytes(state)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    asked = parser.parse_args()
    install("lab" if asked.task == "demo" else "dev")
    commands = TASKS[asked.task]
    for command in commands:
        run(*command, *(asked.arguments if command is commands[-1] else ()))
