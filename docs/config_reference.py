"""Rewrites each table of config.md that follows a marker, from the config classes."""

import ast
import inspect
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from pydantic import BaseModel

from keras_transformer.config.architecture import PRESETS, preset_values
from keras_transformer.config.section import Section
from keras_transformer.config.settings import Config

PAGE = Path(__file__).parent / "reference/config.md"
_MARKED_TABLE = re.compile(r"^(<!-- (\w+) -->\n)(?:\|.*\n)*", re.MULTILINE)


def with_fresh_tables(page: str) -> str:
    tables = {"presets": _table(_presets())} | {
        name: _table(_keys(field.annotation))
        for name, field in Config.model_fields.items()
        if isinstance(field.annotation, type) and issubclass(field.annotation, Section)
    }
    if missing := tables.keys() - {name for _, name in _MARKED_TABLE.findall(page)}:
        raise ValueError(f"{PAGE.name} has no marker for: {', '.join(sorted(missing))}.")
    return _MARKED_TABLE.sub(lambda found: found[1] + tables[found[2]], page)


def _keys(section: type[BaseModel]) -> Iterator[list[str]]:
    yield ["key", "default", "meaning"]
    meanings = dict(itertools.chain.from_iterable(map(_meanings, section.__mro__)))
    # A table's own keys come before those that it inherits.
    for key, field in sorted(
        section.model_fields.items(), key=lambda item: list(meanings).index(item[0])
    ):
        default = "" if field.default is None else f"`{json.dumps(field.default)}`"
        yield [f"`{key}`", default, meanings[key]]


def _meanings(section: type) -> Iterator[tuple[str, str]]:
    """The string under each field. Reading them here spares every command's start."""
    if not issubclass(section, Section):
        return
    (definition,) = ast.parse(inspect.getsource(section)).body
    for pair in itertools.pairwise(ast.iter_child_nodes(definition)):
        match pair:
            case ast.AnnAssign(ast.Name(key)), ast.Expr(ast.Constant(str(meaning))):
                yield key, " ".join(meaning.split())


def _presets() -> Iterator[list[str]]:
    keys = list(preset_values("base"))
    yield ["preset", *keys]
    for name in PRESETS:
        yield [f"`{name}`", *(str(preset_values(name)[key]) for key in keys)]


def _table(rows: Iterable[list[str]]) -> str:
    heading, *body = rows
    lines = ("| " + " | ".join(row) + " |\n" for row in (heading, ["---"] * len(heading), *body))
    return "".join(lines)


if __name__ == "__main__":
    PAGE.write_text(with_fresh_tables(PAGE.read_text("utf-8")), "utf-8")
