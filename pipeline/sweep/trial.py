"""One variation, in a process of its own, so that running out of memory ends only that one."""

import logging
import multiprocessing
import os
import signal
import threading
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

from components.trainer import read_result
from keras_transformer.cli.screen import Screen, as_one_line, open_screen
from keras_transformer.stages.gate import CANDIDATE
from keras_transformer.stages.job import Job
from keras_transformer.storage import object_store
from keras_transformer.training.train import TrainingResult
from pipeline.runner import StagedRunner, local_pipeline

logger = logging.getLogger(__name__)


class Trial(NamedTuple):
    training: TrainingResult
    scored: Path  # Holds the tally and the translations of the validation split.


def run_trial(job: Job, screen: Screen) -> Trial | str:
    """A string says why it failed."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    process: multiprocessing.process.BaseProcess
    if object_store.has_been_used():  # Its threads do not survive a fork.
        terminal = Connection(os.dup(screen.fileno()))
        spawning = multiprocessing.get_context("spawn")
        process = spawning.Process(target=_report_afresh, args=(job, terminal, sender))
    else:  # A fork keeps the imports and the log. The parent has run no op.
        forking = multiprocessing.get_context("fork")
        process = forking.Process(target=_report, args=(job, screen, sender))
    process.start()
    sender.close()
    try:
        process.join()
    except KeyboardInterrupt:
        process.terminate()  # It saves first.
        try:
            process.join()
        finally:
            process.kill()  # After a second signal.
        raise
    if process.exitcode and process.exitcode < 0:
        name = signal.Signals(-process.exitcode).name
        return f"Its process got {name}{', as when memory runs out' * (name == 'SIGKILL')}."
    try:
        outcome: Trial | str = receiver.recv()
    except EOFError:
        return f"Its process exited with {process.exitcode}. See {job.workdir.log}."
    return outcome


def _report_afresh(job: Job, terminal: Connection, sender: Connection) -> None:
    os.dup2(terminal.fileno(), 1)
    with open_screen(job.workdir.log) as screen:
        _report(job, screen, sender)


def _report(job: Job, screen: Screen, sender: Connection) -> None:
    os.setpgid(0, 0)  # Ctrl-C reaches it once, through the parent. Twice would skip the save.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        history = StagedRunner(job.workdir, screen).run(local_pipeline(job, release=False))
        executions = history.executions()
        training = read_result(Path(executions["Trainer"].outputs["model_run"].uri))
        evaluation = executions["ValidationScorer"].outputs["evaluation"]
        sender.send(Trial(training, Path(evaluation.uri, CANDIDATE)))
    except (Exception, KeyboardInterrupt) as error:
        logger.exception("The variation stopped.")
        sender.send(str(as_one_line(error, job.workdir.log))[:1000])


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
