"""`keras-transformer check`"""

import itertools
import tempfile
from pathlib import Path

import click

from keras_transformer.cli.exits import Command
from keras_transformer.cli.job import Job, job_options, pass_job
from keras_transformer.cli.samples import sample_lines
from keras_transformer.data.cleaning import SPLITS, rows_with_fates
from keras_transformer.data.corpus import Corpus
from keras_transformer.data.counts import describe_counts, dropped
from keras_transformer.data.fitness import require_enough_pairs, require_few_dropped
from keras_transformer.data.profile import PROFILE_FILE, Profile, describe_drift, examine
from keras_transformer.data.rejects import join_rejects, rejects_part
from keras_transformer.text.printable import printable
from serving.manifest import extra_asset
from serving.versions import list_versions

FIRST_PAIRS = 3


@click.command(cls=Command, params=job_options())
@pass_job
def check(job: Job) -> None:
    """Read and clean the corpus, and show what would be trained on."""
    corpus, data = Corpus(job.files, job.config.clean), job.config.data
    lines = [f"{text.split:<12}{', '.join(text.paths)}" for text in job.files.inputs]
    share = f"{data.held_out_share:.2%} of the training sources, by their hash"
    lines += [f"{split:<12}{share}" for split in job.files.cut]
    lines += ["", describe_counts(corpus.counts)]
    if dropped(corpus.counts):
        lines.append(f"The dropped pairs are in {job.workdir.rejects}.")
    for split in filter(len, (corpus.train, corpus.validation, corpus.test)):
        lines += ["", split.name]
        for source, target in itertools.islice(split, FIRST_PAIRS):
            lines += sample_lines(data, source, target)
    click.echo("\n".join(map(printable, lines)) + "\n")
    for doubt in job.warnings:  # Before any refusal, which they may explain.
        click.secho(printable(f"Warning: {doubt}"), fg="yellow")

    profile, warning = vet_corpus(corpus, job)
    click.echo(f"In training, {profile}.")
    if warning:
        click.secho(f"Warning: {warning}", fg="yellow")


def vet_corpus(corpus: Corpus, job: Job) -> tuple[Profile, str]:
    """Writes the rejects, and refuses what CorpusGate would. Also returns its warning, if any."""
    with tempfile.TemporaryDirectory() as scratch:
        with rejects_part(Path(scratch), "all") as reject:
            for text, fates in corpus.inputs:
                for row, fate in rows_with_fates(text, fates):
                    if fate not in SPLITS:
                        reject(fate, text.paths[0], row)
        join_rejects([Path(scratch)], job.workdir.rejects)
    require_few_dropped(corpus.counts, job.config.clean.max_dropped_share, job.workdir.rejects)
    require_enough_pairs(corpus.counts, job.files.splits)
    training, validation = (
        Profile.of(split, len(split)) for split in (corpus.train, corpus.validation)
    )
    versions = list_versions(job.workdir.versions)
    served = extra_asset(versions[max(versions)], PROFILE_FILE) if versions else None
    return training, describe_drift(examine(training, validation, served))
