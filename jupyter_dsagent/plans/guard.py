"""Check model-written source before it runs.

This is a guard against mistakes and crude injections, not a sandbox: it reads the text, and
Python has more ways to reach a file than any list can name.
"""

import ast
import builtins
import re
import symtable
from collections.abc import Collection, Iterable, Iterator


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


IMPORTS = _names(
    """numpy pandas sklearn scipy skrub xgboost lightgbm catboost optuna __future__ bisect calendar
    collections copy dataclasses datetime decimal difflib enum fractions functools itertools
    json math numbers operator re statistics string textwrap typing unicodedata warnings"""
)
CHART_IMPORTS = frozenset({"matplotlib", "seaborn", "statsmodels", "plotly"})
LONGEST_SOURCE = 30_000

RUNS_TEXT = _names(
    """eval exec compile __import__ globals locals vars breakpoint get_ipython attrgetter
    methodcaller get_type_hints ForwardRef Formatter singledispatch singledispatchmethod
    query import_module import_optional_dependency"""
)
UNSAFE_BUILTINS = RUNS_TEXT | _names(
    "open input help exit quit license copyright credits setattr delattr execfile runfile"
)
BUILTINS = frozenset(name for name in dir(builtins) if not name.startswith("_")) - UNSAFE_BUILTINS
# Modules that the allowed libraries import, and so expose as attributes.
BACK_DOORS = _names(
    """os sys io subprocess socket shutil pathlib pickle joblib builtins importlib ctypes ctypeslib
    f2py distutils testing tests conftest datasets urllib requests tempfile multiprocessing
    inspect codecs environ system popen npyio storages artifacts externals compat util core
    lib libpath collective tracker dask spark cbook backends animation font_manager
    texmanager dviread bltns gi_frame gi_code cr_frame ag_frame tb_frame f_globals f_locals
    f_builtins f_back"""
)
FILES = re.compile(
    r"read_(csv|table|fwf|excel|json|html|xml|hdf|feather|parquet|orc|sas|spss|stata|pickle|gbq"
    r"|sql\w*|clipboard|iceberg|text|bytes)"
    r"|to_(csv|excel|hdf|feather|parquet|orc|stata|pickle|sql|gbq|clipboard|iceberg|xml)"
    r"|(load|save)(txt|z|z_compressed|fig|mat|_model|_npz|_binary|_config|_study|_pickle|_borders)?"
    r"|write(_\w+)?|dump(_model)?|open(_memmap|_file)?|tofile|fromfile|fromregex|genfromtxt|memmap"
    r"|im(read|save)|print_(figure|png|pdf|svg)|fetch_\w+|get_rdataset|load_dataset|DataSource"
    r"|Excel(File|Writer)|HDFStore|Path|Popen|Memory|Parallel|Pool|DMatrix|Dataset|urlopen"
    r"|export_graphviz|TextEncoder|LLMEncoder|TableReport|create_study"
)
FILE_KEYWORDS = _names(
    """buf path_or_buf fname filename filepath memory model_file init_model train_dir out_file
    save_snapshot snapshot_file forcedsplits_filename forcedbins_filename machines storage"""
)
WRITE_WHEN_GIVEN_A_PATH = frozenset({"to_json", "to_html", "to_latex", "to_markdown", "to_string"})
# pandas calls the method that a string names: X.apply("to_csv", ...).
CALL_BY_NAME = frozenset({"apply", "agg", "aggregate", "transform"})
SPECIAL_NAMES = frozenset({"__init__", "__name__", "__sklearn_tags__", "__sklearn_is_fitted__"})


def violations(source: str, imports: Iterable[str] = (), names: Collection[str] = ()) -> list[str]:
    """Say why this source may not run; an empty list lets it through.

    `imports` extends the allowed modules. `names` are the outside variables it may read.
    """
    if len(source) > LONGEST_SOURCE:
        return [f"the cell is longer than {LONGEST_SOURCE:,} characters"]
    try:
        tree = ast.parse(source)
        undefined = undefined_names(source) - set(names)
    except SyntaxError as error:
        return [f"line {error.lineno}: SyntaxError: {error.msg}"]
    except (ValueError, RecursionError, MemoryError) as error:
        return [f"the text is not Python: {error}"]
    guard = _Guard(tree, frozenset(imports), undefined)
    found = sorted(
        (getattr(node, "lineno", 0), reason)
        for node in ast.walk(tree)
        for reason in guard.check(node)
    )
    first_lines: dict[str, int] = {}
    for line, reason in found:
        first_lines.setdefault(reason, line)
    return [f"line {line}: {reason}" for reason, line in first_lines.items()]


def undefined_names(source: str) -> set[str]:
    """Names that the source reads and neither binds nor finds among the harmless builtins."""
    top = symtable.symtable(source, "<cell>", "exec")
    read, scopes = set(), [top]
    while scopes:
        scope = scopes.pop()
        scopes += scope.get_children()
        read |= {s.get_name() for s in scope.get_symbols() if s.is_global() and s.is_referenced()}
    return read - bound_names(source) - BUILTINS


def bound_names(source: str) -> set[str]:
    """Names that the source binds at its top level."""
    symbols = symtable.symtable(source, "<cell>", "exec").get_symbols()
    return {s.get_name() for s in symbols if s.is_assigned() or s.is_imported()}


def _barred(name: str) -> str | None:
    if name in RUNS_TEXT:
        return f"`{name}` runs text as code, which is not allowed"
    if name in BACK_DOORS or FILES.fullmatch(name):
        return f"`{name}` reaches files, the network or processes, which is not allowed"
    if name.startswith("_") and name not in SPECIAL_NAMES:
        return f"`{name}` is private to Python or to a library, which is not allowed"
    return None


class _Guard:
    def __init__(self, tree: ast.AST, extra: frozenset[str], undefined: set[str]) -> None:
        self.extra, self.undefined = extra, undefined
        nodes = list(ast.walk(tree))
        calls = [node for node in nodes if isinstance(node, ast.Call)]
        self.plain_getattrs = {
            call.func for call in calls if call.args[1:] and _harmless_text(call.args[1])
        }
        self.own_private = {
            name
            for node in nodes
            if re.match(r"_[^_]", name := _defined_member(node)) and not _barred(name[1:])
        }

    def check(self, node: ast.AST) -> Iterator[str]:
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from self._module(alias.name)
        elif isinstance(node, ast.ImportFrom):
            yield from self._from_import(node)
        elif isinstance(node, ast.Name):
            yield from self._name(node)
        elif isinstance(node, ast.Attribute):
            yield from self._attribute(node)
        elif isinstance(node, ast.Call):
            yield from _call(node)
        elif isinstance(node, ast.MatchClass):
            yield from filter(None, map(_barred, node.kwd_attrs))

    def _extended(self, module: str) -> bool:
        return any(module == name or module.startswith(f"{name}.") for name in self.extra)

    def _module(self, module: str) -> Iterator[str]:
        top, *parts = module.split(".")
        if top not in IMPORTS and not self._extended(module):
            yield f"importing `{module}` is not allowed (--allow-import extends the list)"
        elif module not in self.extra:
            yield from filter(None, map(_barred, parts))

    def _from_import(self, node: ast.ImportFrom) -> Iterator[str]:
        module = "." * node.level + (node.module or "")
        for alias in node.names:
            if alias.name == "*":
                yield "`import *` is not allowed; name what you import"
            else:
                yield from self._module(f"{module}.{alias.name}")

    def _name(self, node: ast.Name) -> Iterator[str]:
        name = node.id
        if name == "getattr" and node not in self.plain_getattrs:
            yield "`getattr` is allowed only with a literal, public name"
        elif name.startswith("__") or (hasattr(builtins, name) and name not in {*BUILTINS, "_"}):
            # Barred even where it is also bound: `open = open` would get past the scope check.
            if isinstance(node.ctx, ast.Load) and name not in SPECIAL_NAMES:
                yield _barred(name) or f"`{name}` is not allowed"
        elif name in self.undefined or name == "get_ipython":
            yield f"`{name}` is not defined in this cell; import or define everything that it uses"

    def _attribute(self, node: ast.Attribute) -> Iterator[str]:
        owner = node.value.id if isinstance(node.value, ast.Name) else None
        if node.attr in self.own_private or (owner, node.attr) == ("re", "compile"):
            return
        if reason := _barred(node.attr):
            hint = f' (for a column, write X["{node.attr}"])' if owner == "X" else ""
            yield reason + hint


def _defined_member(node: ast.AST) -> str:
    if isinstance(node, ast.FunctionDef):
        return node.name
    stored = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
    return node.attr if stored and isinstance(node, ast.Attribute) else ""


def _harmless_text(node: ast.expr) -> bool:
    return (
        isinstance(node, ast.Constant)
        and isinstance(node.value, str)
        and not _barred(node.value)
        and node.value not in WRITE_WHEN_GIVEN_A_PATH
    )


def _call(node: ast.Call) -> Iterator[str]:
    for keyword in node.keywords:
        if keyword.arg in FILE_KEYWORDS and getattr(keyword.value, "value", True) is not None:
            yield f"`{keyword.arg}=` names a file or a server, which is not allowed"
    method = node.func.attr if isinstance(node.func, ast.Attribute) else ""
    if method in WRITE_WHEN_GIVEN_A_PATH and node.args:
        yield f"`{method}` with an argument writes a file, which is not allowed"
    if method in CALL_BY_NAME:
        named = node.args[:1] + [k.value for k in node.keywords if k.arg == "func"]
        for argument in named:
            if isinstance(argument, ast.Constant) and not _harmless_text(argument):
                yield f"`{method}({argument.value!r})` calls a method that is not allowed"
