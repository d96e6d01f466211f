"""TFX's own command line, with `run create --pipeline_path`, which registers nothing and just runs.

`make` installs it as `tfx` in the project's `.venv`. A `pip install` leaves TFX's `tfx` alone.
"""

import filecmp
import os
import runpy
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from keras_transformer.cli.options import job_options
from keras_transformer.cli.process import prepare_process, unload_own_packages
from keras_transformer.cli.screen import silenced

RUNNER_FILE = "local_runner.py"


def main() -> None:
    prepare_process()
    with silenced():
        from tfx.tools.cli.cli_main import cli_group

    cli_group.callback = None  # It prints "CLI".
    _add_pipeline_path(cli_group.commands["run"].commands["create"])
    for name in ("create", "update", "compile"):
        _make_way_for_other_projects(cli_group.commands["pipeline"].commands[name])
    cli_group(prog_name="tfx")


def _make_way_for_other_projects(command: click.Command) -> None:
    """These commands import the pipeline's file into this process."""
    stock = command.callback
    assert stock is not None

    def callback(**options: Any) -> None:
        if not _is_our_runner(Path(options["pipeline_path"])):
            unload_own_packages()
        stock(**options)

    command.callback = callback


def _is_our_runner(file: Path) -> bool:
    return file.is_file() and filecmp.cmp(file, Path(__file__).with_name(RUNNER_FILE))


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
        is_local = options["engine"] in ("auto", "local")
        if pipeline_path:
            if not is_local:
                raise click.UsageError("--pipeline_path runs on the local engine only.")
            file = pipeline_path / RUNNER_FILE if pipeline_path.is_dir() else pipeline_path
            _run_file(file, arguments, options["runtime_parameter"])
        elif arguments:
            raise click.UsageError(
                f"{arguments[0]} goes with --pipeline_path. "
                "A registered pipeline runs the config that it was registered with."
            )
        elif is_local and options["runtime_parameter"]:
            raise click.UsageError(
                "On the local engine, --runtime_parameter needs --pipeline_path."
            )
        else:
            unload_own_packages()
            create_by_name(**options)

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


def _run_file(file: Path, arguments: list[str], runtime_parameters: Sequence[str]) -> None:
    if not file.is_file():
        raise click.UsageError(f"{file} does not exist.")
    if _is_our_runner(file):
        arguments = [*arguments, *(f"--set={each}" for each in runtime_parameters)]
    elif runtime_parameters:
        raise click.UsageError(f"The local engine cannot pass a --runtime_parameter to {file}.")
    else:
        unload_own_packages()
        sys.path[:0] = [str(file.resolve().parent), os.getcwd()]  # Where a project keeps its code.
    sys.argv = [str(file), *arguments]
    runpy.run_path(str(file), run_name="__main__")
