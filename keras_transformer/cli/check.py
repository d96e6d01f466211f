"""`keras-transformer check`"""

import functools
import itertools
from collections.abc import Callable

import click
from more_itertools import last

from keras_transformer.cli.options import Command, job_options, pass_job
from keras_transformer.cli.screen import sample_lines
from keras_transformer.data.cleaning.checks import (
    TrainingSample,
)
from keras_transformer.data.cleaning.profile import Profile, describe_drift
from keras_transformer.data.cleaning.rejects import (
    describe_counts,
    dropped,
)
from keras_transformer.data.corpus import Corpus
from keras_transformer.registry.versions import list_versions
from keras_transformer.stages.ingest import (
    CleanedCorpus,
    CorpusRules,
    approve_corpus,
    unfiltered_noise,
)
from keras_transformer.stages.job import Job
from keras_transformer.text.user_text import printable

FIRST_PAIRS = 3


@click.command(cls=Command, params=job_options())
@pass_job
def check(job: Job) -> None:
    """Read and clean the corpus, and show what would be trained on."""
    corpus, data = job.read_corpus(), job.config.data
    lines = [f"{text.split:<12}{', '.join(text.paths)}" for text in job.files.inputs]
    share = f"{data.held_out_share:.2%} of the training sources, by their hash"
    lines += [f"{split:<12}{share}" for split in job.files.cut]
    for text in job.text_files:
        sentences = sum(1 for _ in text.rows())
        lines.append(f"{'text':<12}{text.paths[0]}: {sentences:,} lines for {text.corpus}")
    lines += ["", describe_counts(corpus.counts)]
    if dropped(corpus.counts):
        lines.append(f"The dropped pairs are in {job.workdir.rejects}.")
    for split in filter(len, (corpus.train, corpus.validation, corpus.test)):
        lines += ["", split.name]
        for source, target in itertools.islice(split, FIRST_PAIRS):
            lines += sample_lines(data, source, target)
    click.echo("\n".join(map(printable, lines)) + "\n")

    def warn(warning: str) -> None:
        click.secho(printable(f"Warning: {warning}"), fg="yellow")

    for warning in job.warnings:
        warn(warning)
    click.echo(f"In training, {check_corpus(corpus, job, is_gated=True, warn=warn)}.")


def check_corpus(corpus: Corpus, job: Job, is_gated: bool, warn: Callable[[str], None]) -> Profile:
    """Writes the rejects, and refuses what CorpusGate would."""
    config, rejects = job.config, job.workdir.rejects
    corpus.write_rejects(rejects)
    sample = TrainingSample.of(corpus.train, len(corpus.train))
    # Before any refusal, which they may explain.
    for warning in (
        *corpus.warnings,
        *unfiltered_noise(sample, config.task, config.data, config.clean),
    ):
        warn(warning)
    read_split = functools.partial(getattr, corpus)
    cleaned = CleanedCorpus(corpus.counts, corpus.counts_by_corpus, read_split, sample, rejects)
    served = last(list_versions(job.workdir.versions).values(), default=None)
    profile, warnings, drift = approve_corpus(cleaned, CorpusRules.of(config, is_gated), served)
    for warning in filter(None, (*warnings, describe_drift(drift))):
        warn(warning)
    return profile
