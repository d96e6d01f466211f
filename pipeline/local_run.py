"""A job's run on this machine, from its first stage to its report."""

import logging

from keras_transformer.cli.job import Job
from keras_transformer.cli.screen import Screen, as_one_line
from pipeline.history import RunHistory
from pipeline.local_pipeline import local_pipeline, located_config
from pipeline.outcome import show_outcome
from pipeline.pruning import prune_artifacts
from pipeline.report.page import write_report
from pipeline.runner import StagedRunner
from pipeline.verdict import Verdict, finished_verdict, stopped_verdict

logger = logging.getLogger(__name__)


def run_locally(job: Job, screen: Screen) -> str | None:
    """Returns the verdict's outcome."""
    runner = StagedRunner(job.workdir, screen)
    try:
        runner.run(local_pipeline(job))
    except Exception as error:
        if runner.history:
            cause = str(as_one_line(error, job.workdir.log))
            _report(job, runner.history, stopped_verdict(cause, job.workdir), screen)
        raise
    if runner.history is None:
        return None  # `tfx pipeline create` intercepts the run: it only wants the pipeline's name.

    verdict = finished_verdict(runner.history.executions(), job.workdir)
    prune_artifacts(job.workdir, runner.history, job.config.pipeline.keep_runs)
    job.workdir.prune_checkpoints(job.config.pipeline.keep_runs)
    _report(job, runner.history, verdict, screen)
    show_outcome(job, runner.history, verdict, screen)
    return verdict.outcome


def _report(job: Job, history: RunHistory, verdict: Verdict, screen: Screen) -> None:
    """A failure here must not hide a release, or the error that stopped the run."""
    try:
        job.workdir.report.unlink(missing_ok=True)  # It has an earlier run's verdict.
        with screen.waiting("report"):
            # Beam's options may hold credentials.
            config = located_config(job).model_dump(exclude={"pipeline"})
            history.record_ending(name=job.name, verdict=verdict._asdict(), config=config)
            write_report(job.workdir, history)
    except Exception as error:
        logger.exception("The report was not written.")
        screen.warn(f"The report was not written. {as_one_line(error, job.workdir.log)}")
