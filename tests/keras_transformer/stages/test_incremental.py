"""Spans, and what an incremental run makes of them, short of training."""

import json

import pytest

from keras_transformer.data.reading.spans import describe_spans, span_of
from keras_transformer.errors import InputError
from keras_transformer.stages.incremental import NothingNewError
from keras_transformer.stages.job import open_job, read_config
from keras_transformer.storage.workdir import Workdir
from publishing import publish, roll_back

CONFIG = """
data = { held_out_share = 0.1, corpora.fixes.path = "fixes/{SPAN}/*.jsonl" }
gate.min_sentences = 1
train.incremental = true
"""


@pytest.fixture
def arrive(tmp_path, corpus):
    pairs = list(corpus.train)

    def arrive(span, own=None):
        (folder := tmp_path / f"fixes/{span}").mkdir(parents=True, exist_ok=True)
        own = pairs[100 * int(span) :][:100] if own is None else own
        (folder / "a.jsonl").write_text("\n".join(json.dumps({"en": e, "de": d}) for e, d in own))
        return own

    return arrive


@pytest.fixture
def plan(tmp_path):
    (tmp_path / "my.toml").write_text(CONFIG)

    def plan(*changes, cached=True):
        config, sources = read_config(tmp_path / "my.toml", changes=changes)
        with open_job("my", config, tmp_path / "work", cached, sources, None, True) as job:
            return job

    return plan


@pytest.fixture
def release(plan, saved_model, tmp_path):
    def release(number):
        job, versions = plan(), Workdir(tmp_path / "work").versions
        publish(saved_model, versions, number, spans=job.files.spans(), model_id=str(number))
        job.increment.remember("released")
        return versions

    return release


@pytest.mark.parametrize(
    ("pattern", "path", "span"),
    [
        ("a/{SPAN}/*.jsonl", "a/012/b7.jsonl", 12),
        ("a/*{SPAN}.tmx", "a/week-41.tmx", 41),
        ("a/{SPAN}/train", "a/3/train.en.gz", 3),
        ("a/{SPAN:2}*.tsv", "a/0712.tsv", 7),
        ("a+b/{SPAN}.tsv", "a+b/draft.tsv", None),
    ],
)
def test_a_span_is_the_number_in_its_place(pattern, path, span):
    assert span_of(path, pattern) == span


def test_spans_are_listed_in_runs():
    listed = [describe_spans(each) for each in ([], [3], [7, 1, 2, 3])]
    assert listed == ["no span", "span 3", "spans 1–3, 7"]


def test_a_later_correction_replaces_an_earlier_one_in_whichever_split(arrive, plan):
    first = arrive(9)
    corrected = arrive(10, [(source, f"{target} Neu.") for source, target in first[:60]])
    corpus = plan().read_corpus()
    assert sorted([*corpus.train, *corpus.validation]) == sorted([*corrected, *first[60:]])
    assert (corpus.counts["replaced"], len(corpus.test)) == (60, 0)
    assert set(corpus.validation) & set(corrected)


def test_within_a_span_the_last_correction_counts(arrive, plan):
    pairs = arrive(1)
    arrive(1, [(source, f"{target} Alt.") for source, target in pairs] + pairs)
    corpus = plan().read_corpus()
    assert sorted([*corpus.train, *corpus.validation]) == sorted(pairs)


def test_a_file_that_is_in_no_span_is_named(arrive, plan, release):
    arrive(1)
    release(1)
    arrive("week2", [("a", "b")])
    with pytest.raises(NothingNewError, match=r"not read: .*week2"):
        plan()


def test_a_run_starts_from_the_served_version_and_weighs_new_spans_apart(arrive, plan, release):
    arrive(1), arrive(2)
    versions = release(1)
    arrive(2, arrive(3)[:50] + arrive(2))
    job = plan()
    assert (job.config.train.init_from, job.increment.new) == (str(versions / "1"), [2, 3])
    assert [text.mixed_as for text in job.files.inputs] == ["fixes.learned", "fixes", "fixes"]
    assert job.config.corpus_weights == {"fixes": 1.0}


def test_nothing_is_done_twice(arrive, plan, release):
    arrive(1)
    release(1)
    arrive(2, [])
    with pytest.raises(NothingNewError, match=r"No span is new. Version 1 stays served"):
        plan()
    arrive(2)
    plan().increment.remember("refused")
    with pytest.raises(NothingNewError, match="model of span 2 was refused"):
        plan()
    assert plan("train.seed=2").increment.new == plan(cached=False).increment.new == [2]


def test_a_rollback_stands_and_its_span_can_be_left_out(arrive, plan, release):
    for span in (1, 2):
        arrive(span)
        versions = release(span)
    roll_back(versions)
    with pytest.raises(NothingNewError, match=r"span 2 is no longer served. Version 3 stays"):
        plan()
    arrive(3)
    assert plan().increment.new == [2, 3]
    job = plan("data.corpora.fixes.skip_spans=[2]")
    assert (job.increment.new, list(job.files.spans()), job.warnings) == ([3], [1, 3], [])


@pytest.mark.parametrize("spoil", [lambda pair: pair[::-1], lambda pair: (pair[0], "")])
def test_an_unfit_span_stops_only_its_own_run(arrive, plan, spoil):
    arrive(1)
    arrive(2, list(map(spoil, arrive(2))))
    with pytest.raises(InputError, match=r"fixes/2/a.jsonl.*Span 2 is not learned"):
        plan()
    arrive(3)
    job = plan()
    assert (job.increment.new, job.config.data.corpora["fixes"].skip_spans) == ([1, 3], [2])
    assert "Span 2 is left out: " in job.warnings[0]
    arrive(2)
    assert plan().increment.new == [1, 2, 3]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("data.corpora.fixes.skip_spans=[5]", "names 5, and no file has that span"),
        ("data.corpora.fixes.skip_spans=[1]", "leaves nothing to read"),
        ("data.corpora.other.path=b/{SPAN}.tsv", "only one corpus"),
        ("data.corpora.fixes.path={SPAN}/{SPAN}.tsv", "may have one {SPAN}"),
        ("data.dir=b/{SPAN}", "only a path in data.corpora"),
    ],
)
def test_a_setting_that_names_no_span_is_refused(arrive, plan, change, message):
    arrive(1)
    with pytest.raises(InputError, match=message):
        plan(change)
