"""`keras-transformer run`. It is also the file that TFX's `--pipeline_path` names."""

import click

from keras_transformer.cli.options import REFUSED, Command, job_options, pass_job
from keras_transformer.cli.process import prepare_process
from keras_transformer.cli.screen import open_screen
from keras_transformer.cli.train import join_machines, train_without_tfx
from keras_transformer.config.tf_config import current_worker
from keras_transformer.errors import require_extra
from keras_transformer.stages.job import Job
from pipeline.registration import remember_config


@click.command(cls=Command, params=job_options())
def run(**options: object) -> None:
    """Run the pipeline: ingest, train, gate on BLEU, and release."""
    if current_worker().is_chief:
        require_extra("pipeline", "tfx")  # Before a corpus is downloaded.
    pass_job(run_job)(**options)


def run_job(job: Job) -> None:
    if not current_worker().is_chief:
        train_without_tfx(job)
        return
    with open_screen(job.workdir.log) as screen:
        screen.say(f"Pipeline {job.name}, logging to {job.workdir.log}", "dim")
        screen.warn(*job.warnings)
        with screen.waiting("start"):
            from keras_transformer.training.devices import give_each_slice_a_core
            from pipeline.runner import run_locally
        give_each_slice_a_core(job.config.model, job.config.train)
        join_machines(screen)
        if run_locally(job, screen) == "refused":
            raise click.exceptions.Exit(REFUSED)


if __name__ == "__main__":
    prepare_process()
    remember_config()
    run()
