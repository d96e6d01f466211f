"""The options that `run` and `train` share, and the checked job that they describe."""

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
from keras_transformer.config.tf_config import find_place
from keras_transformer.data.inputs import CorpusFiles, find_corpus, find_validation_sets
from keras_transformer.errors import InputError
from keras_transformer.evaluation.metric import MetricChoice
from keras_transformer.tasks import TASKS, Task
from keras_transformer.workdir import Workdir


@dataclass(frozen=True)
class Job:
    name: str
    config: Config
    files: CorpusFiles
    workdir: Workdir
    cached: bool = True

    @property
    def task(self) -> Task:
        return TASKS[self.config.task]

    @property
    def warnings(self) -> list[str]:
        """Of files that read without an error, and may still be a mistake."""
        sets = find_validation_sets(self.config.gate, self.config.data)
        of_sets = [warning for each in sets for warning in each.warnings(self.task)]
        return self.files.without(sets).warnings(self.task) + of_sets

    @property
    def metric_choice(self) -> MetricChoice:
        return MetricChoice.of(self.config.gate, self.config.data)


def config_options() -> list[click.Parameter]:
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
            ["--workdir"], metavar="DIR", help="Where the run keeps things.  [default: runs/NAME]"
        ),
        click.Option(["--no-cache"], is_flag=True, help="Run every stage, and train from step 0."),
    ]


def require_no_wildcard(workdir: Path) -> None:
    if found := re.search(r"[*?[]", str(workdir)):
        raise InputError(
            f"{workdir} has a {found[0]} in its path, which TFX and TensorFlow "
            "read as a wildcard. Choose another --workdir."
        )


def pass_job(command: Callable[..., None]) -> Callable[..., None]:
    """Checks the config and every line of the corpus, then calls `command`.

    That gets the job, and any options of its own by name.
    """

    @functools.wraps(command)
    def with_job(
        config: str,
        data: str | None,
        workdir: str | None,
        changes: tuple[str, ...],
        no_cache: bool,
        **own: object,
    ) -> None:
        checked = with_base_model(load_config(config, data=data, changes=changes))
        name, task = Path(config).stem, TASKS[checked.task]
        folder = Workdir(Path(os.path.expanduser(workdir or f"runs/{name}")))
        folder = folder.of_worker(find_place().rank)
        require_no_wildcard(folder.root.resolve())
        for text in find_validation_sets(checked.gate, checked.data):
            text.check(task)
        # Bad input should not leave a new folder behind, but a dataset is fetched into one.
        is_new = checked.data.dir is not None and not folder.root.is_dir()
        files = find_corpus(checked.data, folder.datasets).check(task) if is_new else None
        folder.create()
        with folder.locked():
            files = files or find_corpus(checked.data, folder.datasets).check(task)
            command(Job(name, checked, files, folder, cached=not no_cache), **own)

    return with_job
