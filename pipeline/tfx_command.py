"""TFX's own command line, with `run create --pipeline_path`, which registers nothing and just runs.

`make` installs it as `tfx` in the project's `.venv`. A `pip install` leaves TFX's `tfx` alone.
"""

import runpy
import sys
from pathlib import Path
from typing import Any

import click

from keras_transformer.cli.options import job_options
from keras_transformer.cli.process import prepare_process
from keras_transformer.cli.screen import silenced

RUNNER_FILE = "local_runner.py"


def main() -> None:
    prepare_process()
    with silenced():
        from tfx.tools.cli.cli_main import cli_group

    cli_group.callback = None  # It prints "CLI".
    _add_pipeline_path(cli_group.commands["run"].commands["create"])
    cli_group(prog_name="tfx")


def _add_pipeline_path(create: click.Command) -> None:
    create_by_name = create.callback
    assert create_by_name is not None
    pipeline_name = next(option for option in create.params if option.name == "pipeline_name")
    pipeline_name.required = False
    ours = job_options()
    create.params += [
        click.Option(
            ["--pipeline_path", "--pipeline-path"],
            type=click.Path(exists=True, path_type=Path),
            help=f"Run this pipeline file, or this folder's {RUNNER_FILE}, on the local engine.",
        ),
        *ours,
    ]

    def create_run(pipeline_path: Path | None, **options: Any) -> None:
        arguments = [word for option in ours for word in _as_typed(option, options)]
        if (pipeline_path is None) == (options["pipeline_name"] is None):
            raise click.UsageError("Give either --pipeline_path or --pipeline_name.")
        if pipeline_path is None:
            if arguments:
                raise click.UsageError(
                    f"{arguments[0]} goes with --pipeline_path. With --pipeline_name, "
                    "KERAS_TRANSFORMER_CONFIG names the config."
                )
            create_by_name(**options)
        elif options["engine"] in ("auto", "local"):
            _run_file(pipeline_path, arguments)
        else:
            raise click.UsageError("--pipeline_path runs on the local engine only.")

    create.callback = create_run


def _as_typed(option: click.Parameter, options: dict[str, Any]) -> list[str]:
    """Takes an option out of `options`, and gives its words if it was on the command line."""
    assert option.name is not None
    value = options.pop(option.name)
    source = click.get_current_context().get_parameter_source(option.name)
    if source is not click.core.ParameterSource.COMMANDLINE:
        return []
    if value is True:
        return [option.opts[0]]
    return [
        word for each in (value if option.multiple else [value]) for word in (option.opts[0], each)
    ]


def _run_file(path: Path, arguments: list[str]) -> None:
    file = path / RUNNER_FILE if path.is_dir() else path
    if not file.is_file():
        raise click.UsageError(f"{file} does not exist.")
    sys.argv = [str(file), *arguments]
    runpy.run_path(str(file), run_name="__main__")
