"""Names for content, so that caches and checkpoints follow what changed and nothing else."""

import ast
import functools
import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

_ROOT = Path(__file__).parents[1]
_PACKAGES = "keras_transformer", "components", "serving"
# Checkpoints depend on every module that training imports, except these. They make the token ids,
# which count by their values, or they show and store results.
_NOT_ARITHMETIC = tuple(
    f"keras_transformer.{name}"
    for name in (
        "data.cleaning",
        "data.corpus",
        "data.reading.lines",
        "data.reading.rows",
        "errors",
        "export",
        "fingerprint",
        "hardware",
        "inference.keras_engine",
        "inference.loading",
        "text.paragraphs",
        "text.user_text",
        "training.reporter",
        "training.tensorboard_runs",
        "storage",
    )
)
# The training code's fingerprint, and that of an earlier release with the same arithmetic, whose
# checkpoints it goes on from. After an edit that keeps the arithmetic, put the new one on the left.
_SAME_ARITHMETIC = {
    "b9d9465f053864c893f4d7ed6a73095848b3a047908d61d1096a06efb5f0135f": (
        "b70897c4cd78622a120a49d13b52e0a314dd297692f57575ed5a5dd6745e1012"  # Format 1.
    ),
}


def fingerprint(*values: object) -> str:
    """A SHA-256 of values that JSON can hold."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def stream_checksum(stream: BinaryIO) -> str:
    """What `sha256sum` prints."""
    digest = hashlib.sha256()
    while block := stream.read(1 << 20):
        digest.update(block)
    return digest.hexdigest()


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return stream_checksum(file)


def files_fingerprint(paths: Iterable[Path]) -> str:
    return fingerprint([file_checksum(path) for path in paths])


def code_fingerprint(module: str, leave_out: tuple[str, ...] = (), root: Path = _ROOT) -> str:
    """Changes with the code of a module, or of any of this project's that it may come to import.

    Comments, docstrings and layout do not count.
    """
    found: dict[str, str] = {}
    pending = [module]
    while pending:
        name = pending.pop()
        # The library's own `__init__` names every public class, and runs none of them.
        if name in found or name == "keras_transformer" or name.startswith(leave_out):
            continue
        place = root.joinpath(*name.split("."))
        for path in filter(Path.is_file, (place.with_suffix(".py"), place / "__init__.py")):
            found[name], imports = _read_code(path.read_bytes())
            pending += [*imports, name.rpartition(".")[0] or name]
    if module not in found:
        raise FileNotFoundError(f"The source of {module} is not in {root}.")
    return fingerprint(found)


def training_code_fingerprint(root: Path = _ROOT) -> str:
    """Changes with the code that trains, unless that is known to compute what it did before."""
    own = code_fingerprint("keras_transformer.training.train", _NOT_ARITHMETIC, root)
    return _SAME_ARITHMETIC.get(own, own)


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
