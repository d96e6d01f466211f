"""`keras-transformer check`"""

import itertools

import click

from keras_transformer.cli.options import Command, job_options, pass_job
from keras_transformer.cli.screen import sample_lines
from keras_transformer.data.cleaning.checks import (
    TrainingSample,
    noise_warnings,
    require_evidence,
    vet_corpus,
)
from keras_transformer.data.cleaning.profile import PROFILE_FILE, Profile, describe_drift
from keras_transformer.data.cleaning.rejects import (
    describe_counts,
    dropped,
)
from keras_transformer.data.corpus import Corpus
from keras_transformer.registry.corpus_records import corpus_record
from keras_transformer.registry.held_out import earlier_models, leak_warnings
from keras_transformer.registry.versions import list_versions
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
    sample = TrainingSample.of(corpus.train, len(corpus.train))
    # Before any refusal, which they may explain.
    for warning in (*job.warnings, *_content_warnings(corpus, sample, job)):
        click.secho(printable(f"Warning: {warning}"), fg="yellow")

    profile, warning = _vet(corpus, sample, job)
    if job.config.trains_from_base or list_versions(job.workdir.versions):
        require_evidence(corpus.validation, job.config.gate.min_sentences)
    click.echo(f"In training, {profile}.")
    if warning:
        click.secho(f"Warning: {warning}", fg="yellow")


def check_corpus(corpus: Corpus, job: Job) -> tuple[Profile, str]:
    """Writes the rejects, and refuses what CorpusGate would. Also returns the warnings, if any."""
    sample = TrainingSample.of(corpus.train, len(corpus.train))
    profile, drift = _vet(corpus, sample, job)
    return profile, " ".join(filter(None, [*_content_warnings(corpus, sample, job), drift]))


def _content_warnings(corpus: Corpus, sample: TrainingSample, job: Job) -> list[str]:
    leaks = leak_warnings(earlier_models(job.config), lambda split: getattr(corpus, split))
    if job.config.task != "translation":
        return [*corpus.warnings, *leaks]
    data = job.config.data
    return [
        *corpus.warnings,
        *leaks,
        *noise_warnings(sample, data.source, data.target, job.config.clean.drop),
    ]


def _vet(corpus: Corpus, sample: TrainingSample, job: Job) -> tuple[Profile, str]:
    corpus.write_rejects(job.workdir.rejects)
    versions = list_versions(job.workdir.versions)
    profile, drift = vet_corpus(
        corpus.counts,
        corpus.counts_by_corpus,
        corpus.validation,
        job.config.clean.max_dropped_share,
        job.workdir.rejects,
        corpus_record(versions[max(versions)], PROFILE_FILE) if versions else None,
        sample,
    )
    return profile, describe_drift(drift)
