"""`keras-transformer run`"""

import click

from keras_transformer.cli.exits import Command
from keras_transformer.cli.job import Job, job_options, pass_job
from keras_transformer.cli.train import train_without_tfx
from keras_transformer.config.tf_config import find_place
from keras_transformer.errors import require_extra


@click.command(cls=Command, params=job_options())
@pass_job
def run(job: Job) -> None:
    """Run the pipeline: ingest, train, gate on BLEU, and release."""
    from keras_transformer.cli.join import join_machines
    from keras_transformer.cli.screen import open_screen

    if not find_place().is_chief:
        train_without_tfx(job)
        return
    require_extra("pipeline", "tfx")
    with open_screen(job.workdir.log) as screen:
        screen.say(f"Pipeline {job.name}, logging to {job.workdir.log}", "dim")
        with screen.waiting("start"):
            from pipeline.local_pipeline import local_pipeline
            from pipeline.outcome import show_outcome
            from pipeline.pruning import prune_artifacts
            from pipeline.runner import StagedRunner
        join_machines(screen)

        history = StagedRunner(job.workdir, screen).run(local_pipeline(job))
        # `tfx pipeline create` intercepts the run: it only wants the pipeline's name.
        if history is not None:
            prune_artifacts(job.workdir, history, job.config.pipeline.keep_runs)
            job.workdir.prune_checkpoints(job.config.pipeline.keep_runs)
            raise click.exceptions.Exit(show_outcome(job, history, screen))
