"""From a checkpoint of `transformers` to releases. A small one keeps the runs quick."""

import shutil

import numpy as np

from keras_transformer.export.saved_model import read_saved_model
from keras_transformer.registry.manifest import read_manifest
from keras_transformer.registry.versions import list_versions
from keras_transformer.storage.workdir import Workdir
from processes import Command

CONFIG = """
extends = "finetune"
data.corpora.memory = { path = "memory.tsv", weight = 3 }
data.corpora.general.path = "general.tsv"
decode = { beam_size = 2, max_extra_tokens = 6 }
train = { init_from = "marian", precision = "float32", batch_tokens = 600 }
"""


def test_an_adaptation_must_beat_its_base_model(plain_release, corpus, tmp_path):
    folder, workdir = tmp_path / "marian", Workdir(tmp_path / "workdir")
    Command(
        "export", "--model", plain_release, "--format=huggingface", "--output", folder
    ).succeed()
    (folder / "README.md").write_text("---\nlicense: cc-by-4.0\n---\n")
    shutil.rmtree(folder / "assets.extra")
    rows = [f"{source}\t{target}\n" for source, target in corpus.train]
    (tmp_path / "memory.tsv").write_text("".join(rows[:1000]))
    (tmp_path / "general.tsv").write_text("".join(rows[1000:2000]))
    (tmp_path / "my.toml").write_text(CONFIG)

    def run(*changes):
        options = "--config", tmp_path / "my.toml", "--workdir", workdir.root
        return Command("run", *options, *(f"--set={each}" for each in changes)).wait()

    ruined = run("train.max_steps=10", "train.warmup_steps=1", "train.learning_rate=0.5")
    assert (ruined.status, "below the base model's" in ruined.output) == (3, True), ruined
    assert not list_versions(workdir.versions)
    report = workdir.report.read_text()
    assert "<th>the base model</th>" in report
    assert "75.0%" in report.partition("<th>memory</th>")[2].partition("</tr>")[0]

    as_it_is = run("train.max_steps=0", "gate.max_fault_rise=1")  # It has hardly learned.
    assert (as_it_is.status, "Warning" in as_it_is.output) == (0, False), as_it_is
    first = read_manifest(workdir.versions / "1").stored()
    (imported,) = workdir.artifacts.glob("BaseModel/model/*/Format-Serving")
    released, base = (read_saved_model(path).model for path in (workdir.versions / "1", imported))
    assert all(map(np.array_equal, released.get_weights(), base.get_weights()))
    assert first["pretrained"] == {
        "name": "marian",
        "revision": None,
        "license": "cc-by-4.0",
        "family": "marian",
        "source": "en",
        "target": "de",
        "prefix": "",
    }
    assert "licence cc-by-4.0" in Command("versions", "--model", workdir.root).succeed()
