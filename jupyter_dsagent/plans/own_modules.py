"""The user's own modules, which change without a new version. Loads no numerical library."""

import ast
import csv
import functools
import hashlib
import importlib.util
import inspect
import sys
from pathlib import Path

NOT_OWN = {__name__.partition(".")[0], "__main__", "", *sys.stdlib_module_names}
LIBRARY_FOLDERS = {"site-packages", "dist-packages"}

# By the hash of a file's text. A bounded cache would parse a large package anew each time.
_imports: dict[str, frozenset[str]] = {}


def source_hash(module: str) -> str:
    """Hash a module of the user's own, with those that it imports. A library gives ""."""
    waiting, hashes = {module.partition(".")[0]}, []
    seen: set[str] = set()
    while waiting := waiting - seen:
        seen.add(name := waiting.pop())
        for file in _files(name):
            content = _content(file)
            hashes.append(key := hashlib.sha256(content).hexdigest())
            if key not in _imports:
                _imports[key] = _imported_by(content)
            waiting |= _imports[key]
    return hashlib.sha256(repr(sorted(hashes)).encode()).hexdigest() if hashes else ""


def imports_in(tree: ast.AST | None) -> set[str]:
    """Return the top-level modules that some code imports."""
    modules: set[str] = set()
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.Import):
            modules.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            modules.add(node.module)
    return {module.partition(".")[0] for module in modules}


class Loaded:
    """The user's modules in this process, with their text as it was when they were first seen."""

    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._own: dict[str, tuple[Path, bytes]] = {}

    def note_new(self) -> None:
        for name in sys.modules.keys() - self._seen:
            self._seen.add(name)
            if name.partition(".")[0] in NOT_OWN:
                continue
            # A lazy module would load itself on an ordinary look-up.
            file = inspect.getattr_static(sys.modules.get(name), "__file__", None)
            if isinstance(file, str) and file.endswith(".py") and _is_own(Path(file)):
                self._own[name] = Path(file), _content(Path(file))

    def forget_if_edited(self) -> None:
        """Have them all imported afresh, since one may hold another's functions."""
        if any(_content(file) != content for file, content in self._own.values()):
            for name in self._own:
                sys.modules.pop(name, None)
            self._seen -= self._own.keys()
            self._own.clear()


def _files(name: str) -> list[Path]:
    try:
        spec = None if name in NOT_OWN else importlib.util.find_spec(name)
    except ValueError:  # made in memory
        return []
    if spec is None:
        return []
    places = spec.submodule_search_locations or ([spec.origin] if spec.origin else [])
    own = filter(_is_own, map(Path, places))
    files = (file for place in own for file in (place.rglob("*.py") if place.is_dir() else [place]))
    return list(files)


def _is_own(place: Path) -> bool:
    """Tell the user's files from those that an installer put anywhere, as `pip --target` does."""
    if not LIBRARY_FOLDERS.isdisjoint(place.parts):
        return False
    return not any(
        part.name in _installed_in(part.parent, part.parent.stat().st_mtime_ns)
        for part in (place, *place.parents)
        if part.parent.is_dir()
    )


@functools.lru_cache(maxsize=1024)
def _installed_in(folder: Path, changed: int) -> frozenset[str]:
    """Return the names in a folder that its RECORD files list. An editable install has none."""
    texts = (_content(file).decode(errors="replace") for file in folder.glob("*.dist-info/RECORD"))
    rows = (row for text in texts for row in csv.reader(text.splitlines()) if row)
    # Scripts are listed under "bin" or "..", where the user may keep files too.
    modules = (row[0] for row in rows if row[0].endswith((".py", ".so", ".pyd")))
    return frozenset(module.partition("/")[0] for module in modules) - {"bin", ".."}


def _content(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError:  # importing it is what reports that
        return b""


def _imported_by(content: bytes) -> frozenset[str]:
    try:
        return frozenset(imports_in(ast.parse(content)))
    except (SyntaxError, ValueError):
        return frozenset()
