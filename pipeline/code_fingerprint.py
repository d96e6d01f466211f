"""A hash of the code that a component can run, which TFX's own cache key leaves out."""

import ast
import functools
from pathlib import Path

from keras_transformer.storage.checksums import fingerprint

_ROOT = Path(__file__).parents[1]
_PACKAGES = "keras_transformer", "components", "serving"


def code_fingerprint(module: str, root: Path = _ROOT) -> str:
    """Changes with the code of a module, or of any of this project's that it may come to import.

    Comments, docstrings and layout do not count.
    """
    found: dict[str, str] = {}
    pending = [module]
    while pending:
        name = pending.pop()
        # The library's own `__init__` names every public class, and runs none of them.
        if name in found or name == "keras_transformer":
            continue
        place = root.joinpath(*name.split("."))
        for path in filter(Path.is_file, (place.with_suffix(".py"), place / "__init__.py")):
            found[name], imports = _read_code(path.read_bytes())
            pending += [*imports, name.rpartition(".")[0] or name]
    if module not in found:
        raise FileNotFoundError(f"The source of {module} is not in {root}.")
    return fingerprint(found)


@functools.cache
def _read_code(source: bytes) -> tuple[str, list[str]]:
    """The fingerprint of its syntax tree, and the names that it imports from this project."""
    tree, names = ast.parse(source), []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):  # What it names may be a module too.
            names += [f"{node.module}", *(f"{node.module}.{alias.name}" for alias in node.names)]
    return fingerprint(_outline(tree)), [n for n in names if n.partition(".")[0] in _PACKAGES]


def _outline(node: object) -> object:
    """A syntax tree without its docstrings. Unlike `ast.dump`, it is the same on every Python."""
    if isinstance(node, list):
        return [_outline(each) for each in node if not _is_docstring(each)]
    if not isinstance(node, ast.AST):
        return ascii(node)
    fields = {name: _outline(value) for name, value in ast.iter_fields(node) if value != []}
    return type(node).__name__, fields


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
