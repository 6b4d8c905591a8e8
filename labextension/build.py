"""Rebuild the committed extension in dist/, or with --check see that it matches its source.

Building needs Node 20.19 or newer and the jupyter-builder package. The bundler names its entry
file after the checkout's path, so the check compares the chunks that hold our code.
"""

import argparse
import hashlib
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
INPUTS = ["package.json", "package-lock.json", "tsconfig.json", ".npmrc"]
STAMP = "source.sha256"


def source_digest() -> str:
    """Hash all that a build reads, so that tests notice a stale build without Node."""
    files = [*(HERE / name for name in INPUTS), *sorted((HERE / "src").glob("*.ts"))]
    texts = (file.read_text(encoding="utf-8") for file in files)
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()


def build(folder: Path) -> None:
    npm = shutil.which("npm") or sys.exit("Building the extension needs Node, with npm on PATH.")
    if not (folder / "node_modules").exists():
        subprocess.run([npm, "ci"], cwd=folder, check=True)
    subprocess.run([npm, "run", "build"], cwd=folder, check=True)
    (folder / "dist" / STAMP).write_text(source_digest() + "\n")


def chunks(folder: Path) -> list[bytes]:
    scripts = (folder / "dist" / "static").glob("*.js")
    return sorted(file.read_bytes() for file in scripts if not file.name.startswith("remoteEntry"))


def check() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch) / HERE.name
        shutil.copytree(HERE, copy, ignore=shutil.ignore_patterns("dist", "lib", "node_modules"))
        build(copy)
        if chunks(copy) != chunks(HERE):
            sys.exit("labextension/dist is stale. Run: python labextension/build.py")
    print("labextension/dist matches its source.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="build a copy and compare")
    if parser.parse_args().check:
        check()
    else:
        build(HERE)
