import itertools
import subprocess
import sys
from pathlib import Path

from nltk import Tree

from keras_transformer.registry.manifest import read_manifest
from keras_transformer.storage.workdir import Workdir
from processes import Command
from serving.client import Client

CONFIG = """
task = "parsing"
data = { dir = "trees.ptb", held_out_share = 0.05 }
vocabulary.size = 400
model = { layers = 1, d_model = 64, heads = 4, d_ff = 128, dropout = 0.0 }
decode.beam_size = 2
gate.min_f1 = 90.0

[train]
max_steps = 200
batch_tokens = 600
warmup_steps = 30
learning_rate = 0.008
checkpoint_steps = 100
"""
NOUNS, VERBS = ["dog", "cat", "bird", "girl", "cook", "fish"], ["sees", "helps", "finds"]


def synthetic_trees():
    phrases = [f"(DT the) {middle}(NN {noun})" for middle in ("", "(JJ old) ") for noun in NOUNS]
    for subject, verb, thing in itertools.product(phrases, VERBS, phrases):
        yield f"( (S (NP-SBJ {subject})\n (VP (VBZ {verb}) (NP {thing})) (. .)) )\n"


def test_a_parser_is_trained_gated_on_f1_and_served(tmp_path):
    (tmp_path / "trees.ptb").write_text("".join(synthetic_trees()))
    (tmp_path / "parser.toml").write_text(CONFIG)
    workdir = Workdir(tmp_path / "workdir")

    output = Command(
        "run", "--config", tmp_path / "parser.toml", "--workdir", workdir.root
    ).succeed()

    f1 = read_manifest(workdir.versions / "1").scores.f1["validation"]
    assert f"validation F1 {f1:.2f} meets gate.min_f1 = 90" in output
    assert f"F1       {f1:.2f} on" in Command("versions", "--model", workdir.root).succeed()
    assert "F1 by sentence length" in workdir.report.read_text()
    serve = [Path(sys.executable).with_name("keras-transformer"), "serve", "--model", workdir.root]
    with subprocess.Popen([*serve, "--port=0", "--rest-port=0"], stdout=subprocess.PIPE) as server:
        try:
            with Client(server.stdout.readline().split()[-1].decode()) as client:
                (row,) = client.translate(["the old cook helps the dog ."])
        finally:
            server.terminate()
    subject, predicate, _ = Tree.fromstring(row.text)[0]
    assert (subject.label(), subject.leaves()) == ("NP", ["the", "old", "cook"])
    assert (predicate.label(), predicate.leaves()) == ("VP", ["helps", "the", "dog"])
