"""The options that `run` and `train` share, and the checked job that they describe."""

import contextlib
import functools
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import click

from keras_transformer.cli.base_model import with_base_model
from keras_transformer.config.loading import load_config, recipe_names
from keras_transformer.config.settings import Config
from keras_transformer.data.inputs import CorpusFiles, find_corpus, find_validation_sets
from keras_transformer.errors import InputError
from keras_transformer.workdir import Workdir


@dataclass(frozen=True)
class Job:
    name: str
    config: Config
    files: CorpusFiles
    workdir: Workdir
    cached: bool = True


def job_options() -> list[click.Parameter]:
    return [
        click.Option(
            ["--config"],
            metavar="NAME_OR_FILE",
            default="demo",
            envvar="KERAS_TRANSFORMER_CONFIG",
            show_default=True,
            show_envvar=True,
            help=f"A TOML file, or a recipe: {', '.join(recipe_names())}.",
        ),
        click.Option(
            ["--data"], metavar="PATH", help="The corpus folder or file, in place of data.dir."
        ),
        click.Option(
            ["--workdir"], metavar="DIR", help="Where the run keeps things.  [default: runs/NAME]"
        ),
        click.Option(
            ["--set", "changes"],
            metavar="KEY=VALUE",
            multiple=True,
            help="Change one setting, as in train.max_steps=2000. May be repeated.",
        ),
        click.Option(["--no-cache"], is_flag=True, help="Run every stage, and train from step 0."),
    ]


def pass_job(command: Callable[[Job], None]) -> Callable[..., None]:
    """Checks the config and every line of the corpus, then calls `command`."""

    @functools.wraps(command)
    def with_job(
        config: str, data: str | None, workdir: str | None, changes: tuple[str, ...], no_cache: bool
    ) -> None:
        checked = with_base_model(load_config(config, data=data, changes=changes))
        name = Path(config).stem
        folder = Workdir(Path(os.path.expanduser(workdir or f"runs/{name}")))
        if found := re.search(r"[*?[]", str(folder.root.resolve())):
            raise InputError(
                f"{folder.root.resolve()} has a {found[0]} in its path, which TFX and TensorFlow "
                "read as a wildcard. Choose another --workdir."
            )
        for text in find_validation_sets(checked.gate, checked.data):
            text.check()
        with contextlib.ExitStack() as held:
            # A dataset is fetched into the folder, but bad input should not leave one behind.
            if early := checked.data.dir is None or folder.root.is_dir():
                folder.create()
                held.enter_context(folder.locked())
            files = find_corpus(checked.data, folder.datasets).check()
            if not early:
                folder.create()
                held.enter_context(folder.locked())
            command(Job(name, checked, files, folder, cached=not no_cache))

    return with_job
