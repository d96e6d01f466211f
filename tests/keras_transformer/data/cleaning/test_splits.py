"""Nothing that the gate judges by is trained on, and it has enough to judge by."""

import itertools

import pytest
from click.testing import CliRunner

import keras_transformer as kt
from keras_transformer.cli.main import main
from keras_transformer.data.cleaning.overlap import SEEN_FILE, letters_of, sentence_hash, write_seen
from keras_transformer.registry.held_out import leak_warnings
from keras_transformer.storage.workdir import Workdir
from publishing import publish


@pytest.fixture(scope="module")
def pairs(corpus):
    return [tuple(pair) for pair in itertools.islice(corpus.train, 1000)]


@pytest.fixture
def write(tmp_path):
    def write(name, pairs):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("".join(f"{source}\t{target}\n" for source, target in pairs))
        return tmp_path / name

    return write


def near_copy(pair, number=7):
    return tuple(f"{text.rstrip('.').upper()} {number}" for text in pair)


def sources(split):
    return {letters_of(source) for source, _ in split}


def check(*options):
    return CliRunner().invoke(main, ["check", *map(str, options)], catch_exceptions=False)


def test_the_training_copies_of_validation_sentences_are_dropped(pairs, write):
    write("corpus/val.tsv", map(near_copy, pairs[:100]))
    corpus = kt.load_corpus("demo", write("corpus/train.tsv", pairs).parent)
    assert (corpus.counts["overlap"], list(corpus.train)) == (100, pairs[100:])


def test_a_cut_split_keeps_near_copies_on_one_side_and_drops_none(pairs):
    corpus = kt.make_corpus([*pairs, *map(near_copy, pairs)], held_out_share=0.2)
    splits = list(map(sources, (corpus.train, corpus.validation, corpus.test)))
    assert sum(map(len, splits)) == len(set().union(*splits)) == 1000
    assert set(corpus.counts) == {"train", "validation", "test"}


def test_a_sentence_without_near_copies_falls_by_its_own_hash(pairs):
    expected = [pair for pair in pairs if sentence_hash(pair[0]) < 0.2 * 2**64]
    assert list(kt.make_corpus(pairs, held_out_share=0.2).validation) == expected


def test_a_corpus_of_few_templates_holds_out_whole_ones(pairs):
    corpus = kt.make_corpus(near_copy(pair, number) for pair in pairs[:30] for number in range(25))
    assert len(corpus.validation) in (25, 50, 75)
    assert not sources(corpus.train) & sources(corpus.validation)


@pytest.mark.parametrize("clean", ["", "clean.drop = []"])
def test_the_gates_own_sets_leave_the_training_split(pairs, write, tmp_path, clean):
    general = write("general.tsv", pairs[:200])
    (tmp_path / "my.toml").write_text(
        f'extends = "demo"\n{clean}\ngate.sets.general.path = "{general}"'
    )
    corpus = kt.load_corpus(tmp_path / "my.toml", write("pairs.tsv", pairs))
    assert not sources(corpus.train) & sources(pairs[:200])
    assert corpus.counts["overlap"] > 150


@pytest.mark.parametrize("size", [250, 1000])
def test_a_small_validation_split_is_filled_up(pairs, write, size):
    cut = kt.make_corpus(pairs[:size])
    write("corpus/val.tsv", pairs[-2:])
    given = kt.load_corpus("demo", write("corpus/train.tsv", pairs[: size - 2]).parent)
    assert set(pairs[-2:]) <= set(given.validation)
    for corpus in (cut, given):
        assert (len(corpus.validation), corpus.counts.total()) == (100, size)
        assert not sources(corpus.train) & sources(corpus.validation)


@pytest.mark.parametrize(("is_served", "status"), [(False, 0), (True, 2)])
def test_too_little_evidence_stops_a_run_that_has_a_rival(
    pairs, write, saved_model, tmp_path, is_served, status
):
    workdir = Workdir(tmp_path / "workdir")
    if is_served:
        publish(saved_model, workdir.versions, 1)
    write("corpus/val.tsv", [near_copy(pairs[-1], number) for number in range(200)])
    result = check(
        "--data", write("corpus/train.tsv", pairs[:150]).parent, "--workdir", workdir.root
    )
    assert result.exit_code == status
    assert ("has 1 different sentences" in result.stderr) == is_served


@pytest.mark.parametrize("setting", ["train.init_from", "distillation.teacher"])
def test_a_model_that_was_trained_on_the_test_split_gets_a_remark(
    pairs, write, saved_model, tmp_path, setting
):
    write("corpus/val.tsv", pairs[:100])
    write("corpus/test.tsv", pairs[100:200])
    write_seen((source for source, _ in pairs[150:]), tmp_path / SEEN_FILE)
    model = publish(saved_model, tmp_path / "versions", 1, tmp_path / SEEN_FILE)
    (tmp_path / "my.toml").write_text(f'{setting} = "{model}"')
    data = write("corpus/train.tsv", pairs[200:]).parent
    printed = check("--config", tmp_path / "my.toml", "--data", data, "--workdir", tmp_path / "w")
    assert "was trained on 50 of today's test sentences" in printed.stdout
    assert "today's validation" not in printed.stdout


def test_a_reverse_model_is_checked_on_the_targets_that_it_reads(tmp_path):
    write_seen(["Hund"], tmp_path / SEEN_FILE)  # Where `train` leaves it.
    models = dict.fromkeys(("[back_translation]", "[distillation]"), str(tmp_path / "saved_model"))
    (warning,) = leak_warnings(models, lambda split: [("dog", "Hund")] * (split == "validation"))
    assert "[back_translation] was trained on 1 of today's validation" in warning
