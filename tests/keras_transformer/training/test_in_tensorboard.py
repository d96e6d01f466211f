"""The real TensorBoard, asked over HTTP while a second training is under way."""

import html
import itertools
import json
import re
import subprocess
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from keras_transformer.data.corpus import make_corpus
from keras_transformer.data.shards import store_corpus
from keras_transformer.evaluation.faults import FAULTS
from keras_transformer.stages.job import load_config
from keras_transformer.stages.tokenize import tokenize_corpus
from keras_transformer.stages.vocabulary import VocabularyPlan, make_vocabulary
from keras_transformer.storage.workdir import Workdir
from keras_transformer.text.tokenizer import Tokenizer
from keras_transformer.training.reporter import Reporter
from keras_transformer.training.train import train

CONFIG = load_config(
    "demo",
    changes=[
        *("model.layers=1", "model.d_model=16", "vocabulary.size=330", "train.precision=float32"),
        *("train.max_steps=20", "train.checkpoint_steps=20", "train.batch_tokens=300"),
    ],
)
MARKUP = "<b>*a*</b> [b](c) `d` |"
FIRST, SECOND = "001-first", "002-max_steps=40"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("board")
    names = map("".join, itertools.product("abcdefghijkl", repeat=2))
    pairs = [(f"dog {name} {MARKUP}", f"Hund\xa0{name} {MARKUP}") for name in names]
    store_corpus(make_corpus(pairs, held_out_share=0.05), folder / "text")
    make_vocabulary(folder / "text", VocabularyPlan.of(CONFIG), None, folder / "ids")
    tokenize_corpus(folder / "text", CONFIG.train.max_length, folder / "ids")
    return folder


@pytest.fixture(scope="module")
def tensorboard(folder):
    program = Path(sys.executable).with_name("tensorboard")
    options = "--host=127.0.0.1", "--port=0", "--reload_interval=1"
    command = [program, "--logdir", folder / "tensorboard", *options]
    log = folder / "tensorboard.log"
    with log.open("w") as file, subprocess.Popen(command, stderr=file) as process:
        try:
            while not (address := re.search(r"TensorBoard \S+ at (\S+) ", log.read_text())):
                assert process.poll() is None, log.read_text()
                time.sleep(0.2)
            yield address[1]
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def get(folder, tensorboard):
    """The second training breaks off just after its first checkpoint, and closes no file."""

    def fit(settings):
        train(folder / "ids", CONFIG.model, settings, Workdir(folder), folder / "model")

    def break_off(self, batch, logs):
        if self.step == 20:
            raise KeyboardInterrupt
        begin(self, batch, logs)

    def get(route, body=None, until=bool, **query):
        url = f"{tensorboard}data/{route}?{urllib.parse.urlencode(query)}"
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(url, body and json.dumps(body).encode(), headers)
        for _ in range(600):
            try:
                with urllib.request.urlopen(request, timeout=60) as answer:
                    is_json = answer.headers.get_content_type() == "application/json"
                    if until(content := json.load(answer) if is_json else answer.read()):
                        return content
            except urllib.error.HTTPError as error:
                content = error.read()
            time.sleep(0.1)
        pytest.fail(f"{url} gave {content!r:.300}")

    fit(CONFIG.train)
    begin = Reporter.on_train_batch_begin
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(Reporter, "on_train_batch_begin", break_off)
        fit(CONFIG.train.model_copy(update={"max_steps": 40}))
    return get


@pytest.mark.parametrize("run", [FIRST, SECOND])
def test_each_run_has_its_scalars(get, run):
    for part, tag in [
        *(("train", tag) for tag in ("loss", "learning_rate", "gradient_norm")),
        *(("validation", tag) for tag in ("loss", "perplexity")),
    ]:
        ((_, step, value),) = get("plugin/scalars/scalars", run=f"{run}/{part}", tag=tag)
        assert (step, 0 < value < np.inf) == (20, True)


@pytest.mark.parametrize(("run", "cooled_to"), [(FIRST, 1 / 10), (SECOND, 1)])
def test_the_rate_is_the_one_that_its_step_used(get, run, cooled_to):
    ((*_, rate),) = get("plugin/scalars/scalars", run=f"{run}/train", tag="learning_rate")
    warmed_up = 20 / CONFIG.train.warmup_steps
    assert rate == pytest.approx(CONFIG.train.learning_rate * warmed_up * cooled_to)


def test_samples_are_shown_as_text(get):
    (shown,) = get("plugin/text/text", run=f"{SECOND}/validation", tag="samples")
    assert set(re.findall(r"<(\w+)", shown["text"])) == {"pre", "code"}
    assert re.search(rf"source +dog [a-z]+ {re.escape(MARKUP)}\n", html.unescape(shown["text"]))


def test_attention_is_an_image_with_text_for_labels(get):
    (shown,) = get("plugin/images/images", run=f"{SECOND}/validation", tag="attention")
    query = dict(urllib.parse.parse_qsl(shown["query"]))
    image = ElementTree.fromstring(get("plugin/images/individualImage", **query))
    labels = [text.text for text in image.iter("{http://www.w3.org/2000/svg}text")]
    assert labels.count("▁dog") == 4  # As text, once for each head, for the browser to set.


def test_the_projector_has_a_vector_for_each_piece(get, folder):
    run, tokenizer = f"{SECOND}/validation", Tokenizer.load(folder / "ids/vocabulary.model")
    (embedding,) = get("plugin/projector/info", run=run)["embeddings"]
    asked = {"run": run, "name": embedding["tensorName"]}
    labels = get("plugin/projector/metadata", **asked).decode().splitlines()
    vectors = np.frombuffer(get("plugin/projector/tensor", **asked), np.float32)

    assert labels[tokenizer.source.processor.piece_to_id("▁dog")] == "▁dog"
    assert sum(bool(label.strip()) for label in labels) == tokenizer.vocabulary_size
    tables = [
        np.load(path)["weights/embedding.table"] for path in folder.glob("checkpoints/*/step-*")
    ]
    assert sum(np.array_equal(table.ravel(), vectors) for table in tables) == 1


def test_the_runs_compare_by_their_hyperparameters(get):
    def both_scored(answer):
        return [len(group["metricValues"]) for group in answer["sessionGroups"]] == [
            10 + len(FAULTS)
        ] * 2

    request = {"startIndex": 0, "sliceSize": 10, "allowedStatuses": ["STATUS_UNKNOWN"]}
    groups = get("plugin/hparams/session_groups", request, both_scored)["sessionGroups"]
    steps = {each["name"].partition("/")[2]: each["hparams"]["train.max_steps"] for each in groups}
    assert steps == {FIRST: 20, SECOND: 40}
    assert {"group": "validation", "tag": "bleu"} in [x["name"] for x in groups[0]["metricValues"]]
