"""From a recipe name or a TOML file, and command-line changes, to a checked `Config`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomli
from pydantic import ValidationError

from keras_transformer.config.architecture import preset_values
from keras_transformer.config.problems import Layer, describe_problem, last_to_set, suggestion
from keras_transformer.config.settings import FORMAT_VERSION, Config, DataSettings
from keras_transformer.data.files import locate
from keras_transformer.data.readers.glossary import read_glossary
from keras_transformer.errors import InputError, require_format
from keras_transformer.tasks import TASKS, Task, task_in

RECIPES = Path(__file__).parent.parent / "recipes"
MAX_CONFIG_BYTES = 100_000


def recipe_names() -> list[str]:
    return sorted(path.stem for path in RECIPES.glob("*.toml"))


def load_config(
    name_or_file: str | os.PathLike[str],
    *,
    data: str | os.PathLike[str] | None = None,
    changes: Sequence[str] = (),
) -> Config:
    """Later wins: what the file extends, the file, `KEY=VALUE` changes, the `data` folder."""
    layers = _file_layers(_locate(os.fspath(name_or_file), Path()), seen=())
    layers += map(_change_layer, changes)
    if data is not None:
        layers.append(Layer("--data", {"data": {"dir": os.path.expanduser(data)}}))

    task = _task(layers)
    merged: dict[str, Any] = {"data": {}, **task.defaults}
    for layer in layers:
        merged = _merge(merged, _with_glossary(_with_preset(layer), layer, layers))
    try:
        config = Config.model_validate(merged)
    except ValidationError as error:
        raise InputError(describe_problem(error, layers)) from None
    require_no_unused_setting(config, layers)
    return config


def _task(layers: Sequence[Layer]) -> Task:
    named = next((layer for layer in reversed(layers) if "task" in layer.values), layers[0])
    try:
        return task_in(named.values)
    except InputError as error:
        raise InputError(f"{named.where(('task',))}: {error}") from None


def require_no_unused_setting(config: Config, layers: Sequence[Layer]) -> None:
    """Above all, a floor for another task's metric would guard nothing."""
    task = TASKS[config.task]
    values = {name: config.setting(name) for name in task.unused_settings}
    for other in TASKS.values():
        for metric in set(other.metric_keys) - set(task.metric_keys):
            values.update(config.gate.floors(metric).values())
    for name in filter(values.get, values):
        where = last_to_set([tuple(name.split("."))], layers) or layers[-1].origin
        raise InputError(f"{where}: {name} has no meaning for task = {task.name!r}.")


def _merge(under: Any, over: Any) -> Any:
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return over
    return under | {key: _merge(under.get(key), value) for key, value in over.items()}


def _anchor_paths(values: dict[str, Any], folder: Path) -> None:
    """Makes the settings that are paths start from `folder`."""

    def table(parent: object, name: str) -> dict[str, Any]:
        found = parent.get(name) if isinstance(parent, dict) else None
        return found if isinstance(found, dict) else {}

    sets = table(table(values, "gate"), "sets")
    paths = [(table(values, "data"), "dir"), (table(values, "train"), "init_from")]
    paths.append((table(values, "decode"), "glossary"))
    for owner, key in [*paths, *((table(sets, name), "path") for name in sets)]:
        if isinstance(owner.get(key), str):
            owner[key] = locate(owner[key], "" if folder == Path() else str(folder))


def _locate(name: str, folder: Path) -> Path:
    if name in recipe_names():
        return RECIPES / f"{name}.toml"
    if (folder / name).is_file():
        return folder / name
    raise InputError(
        f"{folder / name} is neither a file nor a recipe.{suggestion(name, recipe_names())} "
        f"The recipes are: {', '.join(recipe_names())}."
    )


def _file_layers(path: Path, seen: tuple[Path, ...]) -> list[Layer]:
    """The file, after all that it extends."""
    layer = read_layer(path)
    _anchor_paths(layer.values, path.parent)

    parent = layer.values.pop("extends", None)
    if parent is None:
        return [layer]
    where = layer.where(("extends",))
    if not isinstance(parent, str):
        raise InputError(f"{where}: extends must name one recipe or file, in quotes.")
    try:
        parent_path = _locate(parent, path.parent)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    seen += (path.resolve(),)
    if parent_path.resolve() in seen:
        raise InputError(f"{where}: extending {parent} leads back to this file.")
    return [*_file_layers(parent_path, seen), layer]


def read_layer(path: Path) -> Layer:
    layer = _parse(path)
    if isinstance(version := layer.values.get("format_version"), int):
        require_format(version, FORMAT_VERSION, path)
    return layer


def _parse(path: Path) -> Layer:
    if path.stat().st_size > MAX_CONFIG_BYTES:
        raise InputError(
            f"{path} is larger than a config may be ({MAX_CONFIG_BYTES:,} bytes). "
            "A long glossary can be a file of its own."
        )
    try:
        text = path.read_text("utf-8-sig")
        return Layer(str(path), tomli.loads(text), text)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text. Save it as UTF-8.") from None
    except tomli.TOMLDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid TOML: {error.msg}.") from None
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path}: not valid TOML: {error}.") from None


def _change_layer(change: str) -> Layer:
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
    has_free_keys = key.startswith(("decode.glossary.", "data.encoding."))  # They may have dots.
    for part in reversed(key.split(".", 2 if has_free_keys else -1)):
        value = {part: value}
    _anchor_paths(value, Path())
    return Layer(f"--set {change}", value)


def _with_glossary(values: dict[str, Any], layer: Layer, layers: Sequence[Layer]) -> dict[str, Any]:
    """A path in `decode.glossary` stands for the terms in that file."""
    decode = values.get("decode")
    if not (isinstance(decode, dict) and isinstance(decode.get("glossary"), str)):
        return values
    languages = {
        side: str(each.values["data"][side])
        for each in layers
        for side in ("source", "target")
        if each.sets(("data", side))
    }
    try:
        terms = read_glossary(decode["glossary"], DataSettings.model_construct(None, **languages))
    except InputError as error:
        raise InputError(f"{layer.where(('decode', 'glossary'))}: {error}") from None
    return values | {"decode": decode | {"glossary": terms}}


def _with_preset(layer: Layer) -> dict[str, Any]:
    """`model.preset` stands for its sizes: over what came before, under the keys beside it."""
    model = layer.values.get("model")
    if not isinstance(model, dict) or "preset" not in model:
        return layer.values
    own = dict(model)
    try:
        sizes = preset_values(own.pop("preset"))
    except InputError as error:
        raise InputError(f"{layer.where(('model', 'preset'))}: {error}") from None
    return layer.values | {"model": sizes | own}
