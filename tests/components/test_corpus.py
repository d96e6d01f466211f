"""The components that ingest a corpus, check it and learn its vocabulary."""

import gzip
import itertools
import re
from pathlib import Path

import pytest
import tensorflow_data_validation as tfdv
from tfx import components
from tfx.components import ExampleValidator
from tfx.types import Channel
from tfx.types import standard_artifacts as standard

import keras_transformer as kt
from components.artifacts import (
    CorpusApproval,
    SubwordVocabulary,
)
from components.corpus_gate import CorpusGate
from components.corpus_schema import CorpusSchema, statistics_options
from components.statistics_gen import StatisticsGen
from components.vocabulary import Vocabulary
from keras_transformer.config.settings import CleanSettings, DataSettings
from keras_transformer.data import records, shards
from keras_transformer.data.cleaning.rejects import describe_counts, join_rejects
from keras_transformer.data.corpus import Corpus
from keras_transformer.data.reading import ranges
from keras_transformer.data.reading.corpus_files import find_corpus
from keras_transformer.registry.corpus_records import STATISTICS_FILE, corpus_record
from keras_transformer.stages.ingest import CorpusRules
from pipeline.beam_options import BEAM_OPTIONS
from publishing import publish


def test_beam_ingests_every_shard(ingest, write_corpus, monkeypatch):
    monkeypatch.setattr(shards, "MIN_PART_PAIRS", 5)
    folder = write_corpus(train_en=b"dog val 3\n" + b"".join(b"dog %d\n" % n for n in range(11)))
    examples = ingest(folder)
    stored = records.read_pairs(records.parts(Path(examples.uri), "train"))
    assert sorted(stored) == sorted(kt.load_corpus("demo", folder).train)
    assert "11 training, 12 validation pairs; 1 of 24 dropped" in examples.get_custom_property(
        "summary"
    )


def stored_files(examples):
    join_rejects([examples], examples / "rejects.csv")
    paths = [examples / "rejects.csv", *examples.glob("Split-*/*")]
    return {path.relative_to(examples): path.read_bytes() for path in paths}


@pytest.mark.parametrize(("suffix", "compress"), [("", bytes), ("_gz", gzip.compress)])
def test_ranges_in_beam_store_the_bytes_that_the_plain_loop_does(
    ingest, write_corpus, corpus, tmp_path, monkeypatch, suffix, compress
):
    monkeypatch.setattr(shards, "MIN_PART_PAIRS", 5)
    monkeypatch.setattr(ranges, "RANGE_ROWS", 130)
    pairs = list(itertools.islice(corpus.train, 1000))
    pairs += [("", "")] * 300 + pairs[:20] + [(one.upper(), other) for one, other in pairs[20:40]]
    pairs += [(pairs[n].source, pairs[-n - 400].target) for n in range(30)]
    contents = dict.fromkeys(("train_en", "train_de", "val_en", "val_de"))
    for language, side in zip(("en", "de"), zip(*pairs, strict=True), strict=True):
        contents[f"train_{language}{suffix}"] = compress("\n".join(side).encode())
    folder = write_corpus(**contents)
    drop = ["duplicate", "overlap", "near_duplicate", "misaligned"]

    examples = ingest(folder, drop=drop)

    files = find_corpus(DataSettings(dir=str(folder)), tmp_path)
    counts = shards.store_corpus(Corpus(files, CleanSettings(drop=drop)), tmp_path / "plain")
    assert all(counts[reason] >= 15 for reason in ("duplicate", "near_duplicate", "misaligned"))
    assert examples.get_custom_property("summary") == describe_counts(counts)
    assert counts["validation"] == 100  # Filled up, from every bucket of hashes.
    assert stored_files(Path(examples.uri)) == stored_files(tmp_path / "plain")
    assert len(records.parts(tmp_path / "plain", "train")) > 10


def test_ingesting_warns_of_noise_and_refuses_a_slip(ingest, write_corpus, corpus):
    sources, targets = map(list, zip(*itertools.islice(corpus.train, 1000), strict=True))
    targets[:700] = [f"{text} Ã¼ber StraÃŸe" for text in targets[:20]] + targets[20:700]
    folder = write_corpus(
        train_en="\n".join(sources).encode(), train_de="\n".join(targets).encode()
    )
    warning = ingest(folder).get_custom_property("warning")
    assert re.search(r"[12]\.\d% have garbled characters", warning)
    targets.append(targets.pop(700))
    (folder / "train.de").write_text("\n".join(targets), "utf-8")
    with pytest.raises(kt.InputError, match="fall out of step at line 701"):
        ingest(folder)


def test_statistics_are_those_of_the_stock_executor(ingest, new, write_corpus):
    targets = "17\nСобака\n".encode() + b"Hund 1\n" * 10
    examples = ingest(write_corpus(train_de=targets))
    examples.split_names = '["train"]'  # Each split takes seconds.
    found = []
    for component in (StatisticsGen, components.StatisticsGen):
        describe = component(Channel(standard.Examples), stats_options=statistics_options())
        execute(
            describe,
            {"examples": examples},
            {"statistics": (stored := new(standard.ExampleStatistics))},
        )
        (split,) = tfdv.load_stats_binary(f"{stored.uri}/Split-train/FeatureStats.pb").datasets
        found.append({feature.path.step[0]: feature for feature in split.features})
    assert found[0] == found[1]
    assert found[0]["target_script"].string_stats.common_stats.num_missing == 1


def test_the_vocabulary_never_sees_validation_text(ingest, new, write_corpus):
    examples, vocabulary = ingest(write_corpus(val_de=b"Zzz\n" * 12)), new(SubwordVocabulary)
    Vocabulary.test_call(examples, vocabulary, '{"size": 1000}', "")
    trained, unseen = kt.Tokenizer.load(f"{vocabulary.uri}/vocabulary.model").encode(
        ["Hund", "Zzz"]
    )
    assert (len(trained), len(unseen)) == (2, 5)


def test_another_language_pair_stops_the_run(approve, write_corpus, saved_model, versions):
    publish(saved_model, versions, 1, source="de", target="en")
    with pytest.raises(kt.InputError, match="translates de-en, and this corpus is en-tgt"):
        approve(write_corpus(), versions)


def execute(component, inputs, outputs):
    """One of TFX's own."""
    executor = component.executor_spec.executor_class
    options = {"beam_pipeline_args": list(BEAM_OPTIONS)} if "examples" in inputs else {}
    context = executor.Context(**options)
    listed = ({name: [each] for name, each in side.items()} for side in (inputs, outputs))
    executor(context).Do(*listed, component.exec_properties)


@pytest.fixture
def approve(new, ingest, look_up):
    def approve(folder, versions):
        """Every check, from the files on."""
        for path in folder.glob("*.de"):  # So that any script may be there.
            path.replace(path.with_suffix(".tgt"))
        examples, statistics = ingest(folder, "tgt"), new(standard.ExampleStatistics)
        schema, anomalies = new(standard.Schema), new(standard.ExampleAnomalies)
        describe = StatisticsGen(Channel(standard.Examples), stats_options=statistics_options())
        execute(describe, {"examples": examples}, {"statistics": statistics})
        CorpusSchema.test_call(schema, "{}", "")
        validate = ExampleValidator(describe.outputs["statistics"], Channel(standard.Schema))
        execute(validate, {"statistics": statistics, "schema": schema}, {"anomalies": anomalies})
        inputs = examples, statistics, schema, anomalies, look_up(versions)
        rules = CorpusRules(languages=("en", "tgt"), max_dropped_share=0.05).model_dump_json()
        CorpusGate.test_call(*inputs, approval := new(CorpusApproval), rules, str(folder / "r"))
        return approval

    return approve


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"train_de": b"a\n" * 9 + b"\n" * 3},
            "at least 10 pairs, and the corpus gives 9 training",
        ),
        ({"train_de": b"a\n" * 10 + b"\n" * 2}, r"2 of 24 dropped \(2 empty\), which is more than"),
        ({f"{s}_{n}": b"" for s in ("train", "val") for n in ("en", "de")}, "no line has both"),
        ({"val_en": b"17\n" * 7 + b"dog\n" * 5}, "sources of the validation split have no letter"),
    ],
)
def test_unfit_data_stops_the_run(approve, write_corpus, versions, files, message):
    with pytest.raises(kt.InputError, match=message):
        approve(write_corpus(**files), versions)


def test_the_corpus_is_held_to_bounds_and_compared_with_the_served_models(
    approve, write_corpus, saved_model, versions
):
    def warning(**files):
        return approve(write_corpus(**files), versions).get_custom_property("warning")

    first = approve(write_corpus(), versions)
    served = publish(saved_model, versions, 1, *Path(first.uri).iterdir())
    assert warning() == ""

    longer = "Собака видит кошку здесь\n".encode() * 12
    found = warning(train_de=longer, val_de=b"Hund\n" * 11 + b"Hund " * 500)
    assert "validation split has pairs that cleaning would drop, by length_ratio" in found
    assert "by target_characters: Unexpectedly large value: 2499" in found
    assert "target_characters differs by 1.00 (jensen shannon divergence" in found
    assert "target_script differs by 1.00 (l infty" in found
    assert "source_" not in found

    corpus_record(served, STATISTICS_FILE).unlink()  # As in a version of format 1.
    assert "has 24 Cyrillic characters, not 12" in warning(train_de=longer)
