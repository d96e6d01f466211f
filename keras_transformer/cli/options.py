"""What the commands share: their options, and how they end on an error."""

import errno
import functools
import itertools
import os
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from more_itertools import always_iterable

from keras_transformer.cli.screen import silenced
from keras_transformer.config.loading import recipe_names
from keras_transformer.errors import InputError, ServingError, StoreError
from keras_transformer.inference.answers import describe, is_fault
from keras_transformer.inference.engine import Engine
from keras_transformer.inference.loading import find_model, load_engine
from keras_transformer.inference.signature import Translation
from keras_transformer.stages.incremental import NothingNewError
from keras_transformer.stages.job import open_job, read_config
from keras_transformer.stages.unused_settings import without_settings_unused_by
from keras_transformer.storage.files import is_remote
from keras_transformer.storage.mirror import local_path
from keras_transformer.storage.object_store import is_address
from keras_transformer.storage.ownership import require_free_place, require_inputs_outside
from keras_transformer.text.user_text import printable

BAD_INPUT = 2
REFUSED = 3


class PathType(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    """Every option that names a file or folder has one of these, and `Command` keeps them apart."""

    name = "path"

    def __init__(self, read: Callable[[str], object]) -> None:
        self._read = read

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return self._read(value)


def _local_only(value: str) -> str:
    if is_remote(str(value)):
        raise BadInput(
            "An option that takes a local path was given an address. "
            "For a run in a bucket, set pipeline.root and release.directory."
        )
    return value


def _model(value: str) -> Path:
    """In a bucket, it is the path that its copy will have."""
    try:
        return local_path(value)
    except InputError as error:
        raise BadInput(str(error)) from None


def _output_name(value: str) -> Path:
    if is_remote(str(value)) and not is_address(value):
        raise BadInput("An address starts with s3:// or gs://.")
    return _model(value)


MODEL = PathType(_model)
INPUT, OUTPUT = (PathType(lambda value: Path(_local_only(value))) for _ in range(2))
OUTPUT_NAME = PathType(_output_name)  # It may lie in a bucket.
INPUT_NAME = PathType(str)  # It may also be a recipe, a URL or a server, which `Path` would garble.
WORK_FOLDER = PathType(_local_only)  # A job knows what it would replace there.
INPUTS = MODEL, INPUT, INPUT_NAME

MODEL_HELP = "A work folder, a bucket of versions, or one exported model."
model_option = click.option("--model", metavar="PATH", required=True, type=MODEL, help=MODEL_HELP)
versions_option = click.option(
    "--model",
    "--workdir",
    "model",
    metavar="PATH",
    required=True,
    type=MODEL,
    help="A work folder, or its version folder, which may be in a bucket.",
)


def report_line(name: str, number: int, cause: str) -> None:
    """For a line that failed while the others go on."""
    click.echo(printable(f"Error: {name}, line {number:,}: {cause}."), err=True)


def report_warnings(name: str, number: int, row: Translation) -> None:
    """Faults are left to `--details` and to a file's notes, since a name may rightly be copied."""
    for cause in map(describe, itertools.filterfalse(is_fault, row.warnings)):
        click.echo(printable(f"Warning: {name}, line {number:,}: {cause}."), err=True)


class BadInput(click.ClickException):
    exit_code = BAD_INPUT


class Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        values, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            value, name = values.get(option.name or ""), option.opts[0]
            if "" in always_iterable(value):  # As from a shell variable that is not set.
                raise BadInput(f"{name} is empty.")
            if times > 1 and not option.multiple:
                if option.type in INPUTS:
                    raise BadInput(f"{name} is given {times} times, and takes one.")
                warning = f"{name} is given {times} times, and only the last counts."
                click.echo(f"Warning: {warning}", err=True)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        def paths(*types: PathType) -> list[Any]:
            chosen = (each.name for each in self.params if each.type in types)
            return [path for name in chosen for path in always_iterable(ctx.params[name or ""])]

        try:
            _require_standard_streams()
            require_inputs_outside(paths(*INPUTS), paths(OUTPUT, OUTPUT_NAME))
            for output in paths(OUTPUT, OUTPUT_NAME):
                require_free_place(output)
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # The reader has seen enough, and click ends quietly.
        except StoreError as error:
            raise click.ClickException(printable(str(error))) from None
        except (InputError, ServingError, OSError) as error:
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise click.ClickException(
                    "The disk is full. Make room, and run the command again."
                ) from None
            message = str(error)
            if isinstance(error, OSError) and error.filename:
                message = f"{error.filename}: {error.strerror}."
            raise BadInput(printable(message)) from None


def _require_standard_streams() -> None:
    """If one is closed, the next file to be opened gets its descriptor, and so its output."""
    if sys.stdout is None:
        raise InputError("Standard output is closed. To discard it, use > /dev/null.")
    if sys.stderr is None:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        sys.stderr = os.fdopen(2, "w")


def config_options() -> list[click.Parameter]:
    return [
        click.Option(
            ["--config"],
            metavar="NAME_OR_FILE",
            type=INPUT_NAME,
            default="demo",
            envvar="KERAS_TRANSFORMER_CONFIG",
            show_default=True,
            show_envvar=True,
            help=f"A TOML file, or a recipe: {', '.join(recipe_names())}.",
        ),
        click.Option(
            ["--data"],
            metavar="PATH",
            type=INPUT_NAME,
            help="The corpus folder or file, in place of data.dir.",
        ),
        click.Option(
            ["--set", "changes"],
            metavar="KEY=VALUE",
            multiple=True,
            help="Change one setting, as in train.max_steps=2000. May be repeated.",
        ),
    ]


def job_options() -> list[click.Parameter]:
    return [
        *config_options(),
        click.Option(
            ["--workdir"],
            metavar="DIR",
            type=WORK_FOLDER,
            help="Where the run keeps things.  [default: runs/NAME]",
        ),
        click.Option(["--no-cache"], is_flag=True, help="Run every stage, and train from step 0."),
    ]


def pass_job(command: Callable[..., None]) -> Callable[..., None]:
    """Turns the `job_options` into an open `Job`. The command's own options follow it by name."""

    @functools.wraps(command)
    def with_job(
        config: str,
        data: str | None,
        workdir: str | None,
        changes: tuple[str, ...],
        no_cache: bool,
        candidate: Path | None = None,
        **own: object,
    ) -> None:
        name, (settings, sources) = Path(config).stem, read_config(config, data, changes)
        running = click.get_current_context().command.name or ""
        settings = without_settings_unused_by(settings, sources, running)
        folder = Path(os.path.expanduser(workdir or f"runs/{name}"))
        trains = running in ("run", "train")
        try:
            with open_job(name, settings, folder, not no_cache, sources, candidate, trains) as job:
                command(job, **own)
        except NothingNewError as why:
            click.echo(printable(str(why)))

    return with_job


def load_quietly(path: Path) -> Engine:
    """The engine for `--model`, without TensorFlow's log lines."""
    with silenced():
        engine = load_engine(find_model(path))
        engine.translate(["A"])  # The first call optimizes the graph, and logs about it.
    return engine


quantize_option = click.option(
    "--quantize", type=click.Choice(["int8"]), help="Without it, weights are float32."
)
