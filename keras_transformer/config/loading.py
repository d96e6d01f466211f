"""From a recipe name or a TOML file, and command-line changes, to a checked `Config`.

`job.load_config` puts these steps together, with what needs a task or a reader of files.
"""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli
from pydantic import ValidationError

from keras_transformer.config.architecture import preset_values, with_both_depths
from keras_transformer.config.problems import (
    ConfigSource,
    describe_problem,
    suggestion,
)
from keras_transformer.config.settings import FORMAT_VERSION, SYNTHETIC_NAMES, Config, DataSettings
from keras_transformer.config.user_code import locate_function
from keras_transformer.errors import InputError, require_format
from keras_transformer.storage.files import is_remote, locate, matches

RECIPES = Path(__file__).parent.parent / "recipes"
MAX_CONFIG_BYTES = 100_000
# The tables whose keys are the user's own.
_COLLECTIONS = {
    ("data", "encoding"),
    ("data", "corpora"),
    ("decode", "glossary"),
    ("gate", "sets"),
    ("pipeline", "component_beam_options"),
}


class ReplacingTable(dict[str, Any]):
    """A table that replaces an earlier one, and is not merged into it."""


def recipe_names() -> list[str]:
    return sorted(path.stem for path in RECIPES.glob("*.toml"))


def read_sources(
    name_or_file: str | os.PathLike[str],
    data: str | os.PathLike[str] | None,
    changes: Sequence[str],
) -> list[ConfigSource]:
    """What the file extends, the file, each `KEY=VALUE` change, and the `data` folder."""
    sources = _file_sources(_locate(os.fspath(name_or_file), Path()), seen=())
    sources += map(_change_source, changes)
    if data is not None:
        sources.append(
            ConfigSource("--data", {"data": {"dir": os.path.expanduser(data)}}, is_option=True)
        )
    return sources


def merge_sources(sources: Sequence[ConfigSource], defaults: Mapping[str, Any]) -> Config:
    """A later one wins."""
    merged: dict[str, Any] = {"data": {}, **defaults}
    for source in sources:
        merged = _merge(merged, _with_sizes(source))
    try:
        return Config.model_validate(merged)
    except ValidationError as error:
        raise InputError(describe_problem(error, sources)) from None


def _merge(under: Any, over: Any, key: tuple[str, ...] = ()) -> Any:
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return over
    if isinstance(over, ReplacingTable) or (key in _COLLECTIONS and not over):
        return dict(over)
    later = {name: _merge(under.get(name), value, (*key, name)) for name, value in over.items()}
    # Of the encodings, the first that fits a file counts.
    return later | under | later if key[-1:] == ("encoding",) else under | later


def written_sizes(sources: Sequence[ConfigSource]) -> set[str]:
    """The keys of `[model]` that the user has set, by name or by a preset."""
    own = (source for source in sources if not source.is_recipe)
    return {key for source in own for key in _with_sizes(source).get("model", {})}


def _anchor_paths(values: dict[str, Any], folder: Path) -> None:
    """Makes the settings that are paths start from `folder`."""

    def table(parent: object, name: str) -> dict[str, Any]:
        found = parent.get(name) if isinstance(parent, dict) else None
        return found if isinstance(found, dict) else {}

    paths = [(table(values, "data"), "dir"), (table(values, "train"), "init_from")]
    paths.append((table(values, "decode"), "glossary"))
    paths.append((table(values, "back_translation"), "model"))
    paths.append((table(values, "distillation"), "teacher"))
    paths += [(table(values, "pipeline"), "root"), (table(values, "release"), "directory")]
    for named in (table(table(values, "gate"), "sets"), table(table(values, "data"), "corpora")):
        paths += [(table(named, name), "path") for name in named]
    for owner, key in paths:
        if owner.get(key) and isinstance(owner[key], str):
            owner[key] = locate(owner[key], "" if folder == Path() else str(folder))

    for name, key in (("pipeline", "customize"), ("train", "callbacks")):
        if isinstance(function := table(values, name).get(key), str):
            values[name][key] = locate_function(function, folder)

    def if_found(name: object) -> object:
        """Other names of monolingual text are looked for in `data.dir`."""
        if not isinstance(name, str) or is_remote(name):
            return name
        pattern = os.path.abspath(locate(name, str(folder)))
        return pattern if matches(pattern) or os.path.isdir(pattern) else name

    for owner in (table(values, name) for name in SYNTHETIC_NAMES):
        if names := owner.get("text"):
            owner["text"] = (
                list(map(if_found, names)) if isinstance(names, list) else if_found(names)
            )


def _locate(name: str, folder: Path) -> Path:
    if name in recipe_names():
        return RECIPES / f"{name}.toml"
    if (folder / name).is_file():
        return folder / name
    raise InputError(
        f"{folder / name} is neither a file nor a recipe.{suggestion(name, recipe_names())} "
        f"The recipes are: {', '.join(recipe_names())}."
    )


def _file_sources(path: Path, seen: tuple[Path, ...]) -> list[ConfigSource]:
    """The file, after all that it extends."""
    source = read_source(path)
    # A recipe's paths are the user's, and start from the current folder.
    _anchor_paths(source.values, Path() if source.is_recipe else path.parent)

    parent = source.values.pop("extends", None)
    if parent is None:
        return [source]
    where = source.where(("extends",))
    if not isinstance(parent, str):
        raise InputError(f"{where}: extends must name one recipe or file, in quotes.")
    try:
        parent_path = _locate(parent, path.parent)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    seen += (path.resolve(),)
    if parent_path.resolve() in seen:
        raise InputError(f"{where}: extending {parent} leads back to this file.")
    return [*_file_sources(parent_path, seen), source]


def read_source(path: Path) -> ConfigSource:
    source = _parse(path)
    if isinstance(version := source.values.get("format_version"), int):
        require_format(version, FORMAT_VERSION, path)
    return source


def _parse(path: Path) -> ConfigSource:
    if path.stat().st_size > MAX_CONFIG_BYTES:
        raise InputError(
            f"{path} is larger than a config may be ({MAX_CONFIG_BYTES:,} bytes). "
            "A long glossary can be a file of its own."
        )
    try:
        text = path.read_text("utf-8-sig")
        return ConfigSource(
            str(path), tomli.loads(text), text, is_recipe=path.parent == RECIPES, files=(str(path),)
        )
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text. Save it as UTF-8.") from None
    except tomli.TOMLDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid TOML: {error.msg}.") from None
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path}: not valid TOML: {error}.") from None


def _change_source(change: str) -> ConfigSource:
    key, equals, text = (part.strip() for part in change.partition("="))
    table, dot, name = key.partition(".")
    if not (equals and dot) or table in ("extends", "format_version"):
        raise InputError(f"--set {change}: write TABLE.KEY=VALUE, as in train.max_steps=2000.")
    try:
        value = tomli.loads(f"value = {text}")["value"]
    except (RecursionError, ValueError):
        value = text  # The shell has eaten a string's quotes.
    if (
        table == "data"
        and DataSettings.holds_text(name)
        and not isinstance(value, str | list | dict)
    ):
        value = text  # As in data.test=2016.
    if isinstance(value, dict) and tuple(key.split(".")) in _COLLECTIONS:
        value = ReplacingTable(value)
    has_free_keys = key.startswith(("decode.glossary.", "data.encoding."))  # They may have dots.
    for part in reversed(key.split(".", 2 if has_free_keys else -1)):
        value = {part: value}
    _anchor_paths(value, Path())
    shown = key if "://" in text else change  # An address may hold a password.
    return ConfigSource(f"--set {shown}", value, is_option=True)


def _with_sizes(source: ConfigSource) -> dict[str, Any]:
    """`model.preset` stands for its sizes: over what came before, under the keys beside it."""
    model = source.values.get("model")
    if not isinstance(model, dict):
        return source.values
    own = dict(model)
    try:
        sizes = preset_values(own.pop("preset")) if "preset" in own else {}
    except InputError as error:
        raise InputError(f"{source.where(('model', 'preset'))}: {error}") from None
    return source.values | {"model": with_both_depths(sizes | own)}
