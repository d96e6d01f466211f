"""`keras-transformer report`"""

import webbrowser
from pathlib import Path

import click

from keras_transformer.cli.options import INPUT, INPUT_NAME, Command
from keras_transformer.cli.screen import silenced
from keras_transformer.errors import InputError, require_extra
from keras_transformer.stages.job import load_config
from keras_transformer.storage.ownership import claim
from keras_transformer.storage.workdir import Workdir
from keras_transformer.text.user_text import printable


@click.command(cls=Command)
@click.option("--workdir", "--model", "folder", metavar="DIR", type=INPUT, help="A work folder.")
@click.option(
    "--config",
    metavar="NAME_OR_FILE",
    type=INPUT_NAME,
    help="Report the last run of any machine, from this config's pipeline.metadata.",
)
@click.option("--rebuild", is_flag=True, help="Write it again, though it is there.")
@click.option("--no-open", is_flag=True, help="Only print its path.")
def report(folder: Path | None, config: str | None, rebuild: bool, no_open: bool) -> None:
    """Open the last run's report in a browser."""
    if config:
        workdir = Workdir(folder or Path("runs", Path(config).stem), load_config(config).places)
        if not workdir.places.database:
            raise InputError(f"{config} sets no pipeline.metadata. Pass only --workdir.")
        claim(workdir)
    elif folder:
        workdir = Workdir.at(folder)
    else:
        raise InputError("Pass --workdir DIR, or --config FILE.")
    if config or rebuild or not workdir.report.is_file():
        _rebuild(workdir)
    click.echo(printable(str(workdir.report)))
    if not no_open:
        webbrowser.open(workdir.report.resolve().as_uri())


def _rebuild(workdir: Workdir) -> None:
    if not workdir.root.exists():
        raise InputError(f"{workdir.root} does not exist.")
    nothing = InputError(f"No `run` has ended in {workdir.root}, so there is nothing to report.")
    if not (workdir.places.database or workdir.metadata.is_file()):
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
