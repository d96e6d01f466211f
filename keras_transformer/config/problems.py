"""Turns a failed validation into one line: the file, the line, the key and the cause."""

import difflib
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from pydantic import ValidationError

from keras_transformer.config.section import Section
from keras_transformer.config.settings import Config, CorpusSettings, ValidationSet

Key = tuple[str, ...]
_NAMED_TABLES: dict[Key, type[Section]] = {
    ("gate", "sets"): ValidationSet,
    ("data", "corpora"): CorpusSettings,
}


class ConfigSource(NamedTuple):
    """One source of settings: a file with its text, or a command-line option."""

    origin: str
    values: dict[str, Any]
    text: str = ""
    is_recipe: bool = False  # If so, the user did not write it.
    is_option: bool = False
    files: tuple[str, ...] = ()  # Those that the values were read from.

    def sets(self, key: Key) -> bool:
        value: object = self.values
        for name in key:
            if not isinstance(value, dict) or name not in value:
                return False
            value = value[name]
        return True

    def where(self, key: Key) -> str:
        """TOML parsers keep no positions, so this looks for the line that names the key."""
        table: Key = ()
        for number, line in enumerate(self.text.split("\n"), start=1):
            if header := re.match(r"\s*\[\s*([\w.-]+)\s*\]", line):
                named = table = tuple(header[1].split("."))
            elif assignment := re.match(r"\s*([\w.-]+)\s*=", line):
                named = (*table, *assignment[1].split("."))
            else:
                continue
            if key and named[: len(key)] == key:
                return f"{self.origin}, line {number}"
        return self.origin


def suggestion(name: str, choices: Iterable[str]) -> str:
    nearest = difflib.get_close_matches(name.lower(), list(choices), n=1)
    return f" Did you mean {nearest[0]}?" if nearest else ""


def describe_problem(error: ValidationError, sources: Sequence[ConfigSource]) -> str:
    # A misspelt key often causes the other problems, so it comes first.
    problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    key = tuple(map(str, problem["loc"]))
    if key[0:1] == ("data",):  # After a key comes the type that pydantic tried for it.
        key = key[:4] if key[1:2] == ("corpora",) else key[:2]
    elif key[1:2] == ("text",):
        key = key[:2]
    name = ".".join(key)
    suspects = [key]

    if problem["type"] == "extra_forbidden":
        cause = f"unknown key {name}.{_nearest_key(key)}"
    elif problem["type"] == "missing":
        cause, suspects = f"{name} is missing.", [key[:-1]]
    elif problem["type"] in ("model_type", "dict_type"):
        cause = f"{name} must be a table: [{name}]."
    elif problem["type"] == "value_error":
        cause = f"{name or 'config'}: {problem['ctx']['error']}."
        suspects = _keys_named(str(problem["ctx"]["error"]), within=key)
    else:
        cause = f"{name} = {problem['input']!r}: {problem['msg'].removeprefix('Input ')}."
    # No source sets an item of a list by itself, so the list's key is tried after it.
    tries = [suspects, [key], *([key[:length]] for length in range(len(key) - 1, 1, -1))]
    where = next(filter(None, (last_to_set(keys, sources) for keys in tries)), sources[0].origin)
    return f"{where}: {cause}"


def last_to_set(keys: Sequence[Key], sources: Sequence[ConfigSource]) -> str | None:
    places = (source.where(key) for source in reversed(sources) for key in keys if source.sets(key))
    return next(places, None)


def _keys_named(message: str, within: Key) -> list[Key]:
    """When keys contradict each other, the message names them, and the last one set is at fault."""
    return [(*within, *word.split(".")) for word in re.findall(r"\w+(?:\.\w+)?", message)]


def _nearest_key(key: Key) -> str:
    known = {"extends": "extends", "preset": "model.preset"}
    if key == ("distillation", "model"):
        return " Did you mean distillation.teacher?"
    if named := _NAMED_TABLES.get(key[:2]):
        return suggestion(".".join(key), (".".join((*key[:3], n)) for n in named.model_fields))
    # Several tables have a key of one name, so the table that was written comes last, and wins.
    for table, field in sorted(Config.model_fields.items(), key=lambda item: item[0] == key[0]):
        if isinstance(field.annotation, type) and issubclass(field.annotation, Section):
            known |= {name: f"{table}.{name}" for name in field.annotation.model_fields}
    known |= {table: table for table in Config.model_fields if table not in known or len(key) == 1}
    nearest = difflib.get_close_matches(key[-1].lower(), known, n=1)
    return f" Did you mean {known[nearest[0]]}?" if nearest else ""
