"""A sweep's grid: named changes to a config."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, ValidationError

from keras_transformer.config.architecture import with_both_depths
from keras_transformer.config.loading import RECIPES, read_source
from keras_transformer.config.problems import ConfigSource, describe_problem, suggestion
from keras_transformer.config.section import Section
from keras_transformer.config.settings import Config
from keras_transformer.errors import InputError
from keras_transformer.stages.job import checked_config

GRIDS = RECIPES / "grids"
BASELINE = "baseline"
# The other tables would change the sentences that variations are compared on, or nothing.
_Table = Literal["vocabulary", "model", "train", "augment", "decode"]


class _Changes(Section):
    set: dict[_Table, dict[str, Any]] = Field(default={})
    times: dict[_Table, dict[str, Annotated[float, Field(gt=0, le=1000)]]] = Field(default={})


class _Grid(Section):
    format_version: Literal[1] = 1
    variations: dict[str, _Changes] = Field(min_length=1)


class Variation(NamedTuple):
    name: str
    changes: dict[str, Any]  # By "table.key".
    config: Config


def grid_names() -> list[str]:
    return sorted(path.stem for path in GRIDS.glob("*.toml"))


def load_grid(
    name_or_file: str,
    config: Config,
    only: tuple[str, ...] = (),
    sources: Sequence[ConfigSource] = (),
) -> list[Variation]:
    """The config as it is, and then each variation of it, checked."""
    path = GRIDS / f"{name_or_file}.toml" if name_or_file in grid_names() else Path(name_or_file)
    if not path.is_file():
        raise InputError(f"{path} is neither a file nor a grid: {', '.join(grid_names())}.")
    file = read_source(path)
    try:
        grid = _Grid.model_validate(file.values).variations
    except ValidationError as error:
        first = min(error.errors(), key=lambda problem: problem["type"] == "missing")
        key = tuple(str(part) for part in first["loc"] if part != "[key]")
        cause = "must be a table" if first["type"] == "model_type" else first["msg"]
        raise InputError(f"{file.where(key[:2])}: {'.'.join(key)}: {cause}.") from None
    for name in only:
        if name not in (*grid, BASELINE):
            raise InputError(f"{path} has no variation {name}.{suggestion(name, grid)}")
    chosen = (name for name in grid if name in only or not only)
    return [
        Variation(BASELINE, {}, config),
        *(
            _vary(config, name, grid[name], file.where(("variations", name)), sources)
            for name in chosen
        ),
    ]


def _vary(
    config: Config, name: str, asked: _Changes, where: str, sources: Sequence[ConfigSource]
) -> Variation:
    if name == BASELINE or not re.fullmatch(r"\w[\w-]{0,39}", name):
        raise InputError(
            f"{where}: {name!r} cannot name a variation. Use up to 40 letters, digits, - and _, "
            f"other than {BASELINE}."
        )
    changes = _flat(asked.set)
    for key, factor in _flat(asked.times).items():
        value = config.setting(key)
        if key in changes:
            raise InputError(f"{where}: {key} is under both set and times. Keep one.")
        if type(value) not in (int, float):
            raise InputError(f"{where}: {key} has no number in the config to multiply.")
        product = value * factor
        is_count = isinstance(value, int)
        changes[key] = max(round(product), min(value, 1)) if is_count else float(f"{product:.12g}")
    for key in changes.keys() & {"train.init_from", "model.preset"}:
        raise InputError(f"{where}: a variation cannot change {key}.")

    values = config.model_dump()
    if "model.layers" in changes:
        values["model"] |= with_both_depths({"layers": changes["model.layers"]})
    own = ConfigSource(where, {})
    for key, value in changes.items():
        table, _, field = key.partition(".")
        values[table][field] = own.values.setdefault(table, {})[field] = value
    try:
        varied = Config.model_validate(values)
    except ValidationError as error:
        raise InputError(describe_problem(error, [ConfigSource(where, {})])) from None
    # A variation may turn off what the options have set, as it may for the file.
    earlier = [source._replace(is_option=False) for source in sources]
    return Variation(name, changes, checked_config(varied, [*earlier, own]))


def _flat(tables: dict[_Table, dict[str, Any]]) -> dict[str, Any]:
    return {f"{table}.{key}": tables[table][key] for table in tables for key in tables[table]}
