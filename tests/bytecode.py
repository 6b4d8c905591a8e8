"""A new environment would spend most of its first run on compiling the libraries."""

import shutil
import sysconfig
from importlib.util import cache_from_source
from pathlib import Path

OURS = Path(sysconfig.get_path("purelib"))


def lend_bytecode(environment):
    """Python uses a compiled file only beside a source of the same size and time, which uv's
    cache gives to both environments. So this adds no module, and changes none."""
    [theirs] = {folder.resolve() for folder in environment.glob("[Ll]ib/**/site-packages")}
    for source in theirs.rglob("*.py"):
        compiled = Path(cache_from_source(source))
        original = OURS / compiled.relative_to(theirs)
        if (
            "tests" not in source.relative_to(theirs).parts
            and original.exists()
            and not compiled.exists()
        ):
            compiled.parent.mkdir(exist_ok=True)
            shutil.copyfile(original, compiled)
