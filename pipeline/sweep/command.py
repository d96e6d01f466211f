"""`keras-transformer sweep`"""

import dataclasses
from pathlib import Path

import click

from keras_transformer.cli.options import INPUT_NAME, Command, job_options, pass_job
from keras_transformer.cli.screen import open_screen
from keras_transformer.config.tf_config import current_worker
from keras_transformer.errors import InputError, require_extra
from keras_transformer.stages.job import Job
from pipeline.sweep.grid import grid_names, load_grid


@click.command(cls=Command, params=job_options())
@click.option(
    "--grid",
    metavar="NAME_OR_FILE",
    type=INPUT_NAME,
    required=True,
    help=f"A TOML file of variations, or one of: {', '.join(grid_names())}.",
)
@click.option("--only", metavar="NAME", multiple=True, help="One variation. May be repeated.")
def sweep(**options: object) -> None:
    """Train and compare variations of a config. Nothing is released."""
    require_extra("pipeline", "tfx")
    if current_worker().machines > 1:
        raise InputError("A sweep runs on one machine. Unset TF_CONFIG.")
    _sweep(**options)


@pass_job
def _sweep(job: Job, grid: str, only: tuple[str, ...]) -> None:
    variations = load_grid(grid, job.config, only, job.sources)
    with open_screen(job.workdir.log) as screen:
        screen.warn(*job.warnings)
        with screen.waiting("start"):
            from pipeline.beam_options import require_known_beam_options
            from pipeline.sweep.results import Results
            from pipeline.sweep.trial import run_trial

        require_known_beam_options(job.config.pipeline)
        results = Results(variations, job.workdir, Path(grid).stem)
        for number, variation in enumerate(variations, start=1):
            screen.say(f"{variation.name} ({number} of {len(variations)})", "bold")
            trial = run_trial(dataclasses.replace(job, config=variation.config), screen)
            if isinstance(trial, str):
                screen.say(f"Failed: {trial}", "red")
            results.add(variation, trial)
            screen.say()
        results.show(screen)
    if results.failures:
        raise click.ClickException(f"Failed: {', '.join(results.failures)}.")
