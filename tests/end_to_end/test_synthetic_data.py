"""Back-translation with a reverse model of the run's own, and distillation, in one run."""

import itertools
import json

from keras_transformer.registry.manifest import read_manifest
from keras_transformer.storage.workdir import Workdir
from processes import Command


def test_synthetic_pairs_are_traced_and_train_makes_the_same_model(small, corpus, tmp_path):
    teacher = Workdir(tmp_path / "teacher")
    longer = "--set=train.max_steps=200", "--set=train.checkpoint_steps=200"
    Command("train", *small, *longer, "--workdir", teacher.root).succeed()
    pairs, leak = list(itertools.islice(corpus.train, 3000)), next(iter(corpus.validation))
    (tmp_path / "pairs.tsv").write_text("".join(f"{en}\t{de}\n" for en, de in pairs[:1200]))
    (tmp_path / "text.de").write_text("\n".join([leak.target, *(de for _, de in pairs[1200:])]))
    workdir = Workdir(tmp_path / "workdir")
    changes = [
        f"data.train={tmp_path}/pairs.tsv",
        f"back_translation.text={tmp_path}/text.de",
        "back_translation.weight=2.0",
        f"distillation.teacher={teacher.trained_export}",
        "back_translation.reverse_steps=200",
        "train.checkpoint_steps=100",
    ]
    options = [*small, "--workdir", workdir.root, *(f"--set={each}" for each in changes)]
    workers = json.dumps(["--direct_running_mode=multi_processing", "--direct_num_workers=2"])
    Command(
        "run", *options, f"--set=pipeline.component_beam_options.BackTranslator={workers}"
    ).succeed()

    manifest = read_manifest(workdir.versions / "1").stored()
    backward, taught = (
        manifest["synthetic_data"][name] for name in ("back_translation", "distillation")
    )
    assert 0 < backward["pairs"] <= 1800
    assert (
        taught["model_id"] == read_manifest(teacher.trained_export).model_id != backward["model_id"]
    )
    assert f"back_translation: {tmp_path}/text.de" in manifest["data_checksums"]
    assert f'"overlap","{tmp_path}/text.de",1,' in workdir.rejects.read_text()
    report = workdir.report.read_text()
    assert f"<th>back_translation</th><td>{backward['pairs']:,}</td><td>66.7%</td>" in report
    assert f"{taught['pairs']:,} became training pairs" in report

    output = Command("train", *options).succeed()
    assert output.count("2 of 2 shards were translated before") == 2
    assert read_manifest(workdir.trained_export).model_id == manifest["model_id"]
