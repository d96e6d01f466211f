"""`keras-transformer report`"""

import webbrowser
from pathlib import Path

import click

from keras_transformer.cli.options import INPUT, Command
from keras_transformer.cli.screen import silenced
from keras_transformer.errors import InputError, require_extra
from keras_transformer.storage.workdir import Workdir
from keras_transformer.text.user_text import printable


@click.command(cls=Command)
@click.option(
    "--workdir",
    "--model",
    "folder",
    metavar="DIR",
    required=True,
    type=INPUT,
    help="A work folder.",
)
@click.option("--rebuild", is_flag=True, help="Write it again, though it is there.")
@click.option("--no-open", is_flag=True, help="Only print its path.")
def report(folder: Path, rebuild: bool, no_open: bool) -> None:
    """Open the last run's report in a browser."""
    workdir = Workdir(folder)
    if rebuild or not workdir.report.is_file():
        _rebuild(workdir)
    click.echo(printable(str(workdir.report)))
    if not no_open:
        webbrowser.open(workdir.report.resolve().as_uri())


def _rebuild(workdir: Workdir) -> None:
    if not workdir.root.exists():
        raise InputError(f"{workdir.root} does not exist.")
    nothing = InputError(f"No `run` has ended in {workdir.root}, so there is nothing to report.")
    if not workdir.metadata.is_file():
        raise nothing
    require_extra("pipeline", "tfx")
    workdir.require_known_format()
    with silenced():
        from ml_metadata.errors import StatusError

        from pipeline.history import RunHistory, last_ended_run
        from pipeline.report.page import write_report

        try:
            run_id = last_ended_run(workdir)
        except (RuntimeError, StatusError) as error:
            raise InputError(f"{workdir.metadata} cannot be read: {error}") from None
        if run_id is None:
            raise nothing
        write_report(workdir, RunHistory(workdir, run_id))
