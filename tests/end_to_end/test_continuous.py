"""One command, run again and again as corrections arrive."""

import json

import ml_metadata
from tfx.orchestration.metadata import sqlite_metadata_connection_config

from keras_transformer.registry.registry import Registry
from keras_transformer.storage.workdir import Workdir
from processes import Command


def test_each_span_is_learned_once_and_a_rollback_stands(small, corpus, tmp_path):
    workdir, pairs = Workdir(tmp_path / "work"), list(corpus.train)
    changes = "train.incremental=true", f"data.corpora.fixes.path={tmp_path}/{{SPAN}}.jsonl"
    changes += "gate.max_drop=100", "gate.max_regression=100", "data.held_out_share=0.1"
    run = "run", *small, "--workdir", workdir.root, *(f"--set={each}" for each in changes)

    def arrive(span):
        own = pairs[100 * span :][:100]
        rows = (json.dumps({"en": f"So: {en}", "de": f"Also: {de}"}) for en, de in own)
        (tmp_path / f"{span}.jsonl").write_text("\n".join(rows))

    for span in (1, 2):
        arrive(span)
        assert f"new: span {span}" in Command(*run).succeed()
        assert Command(*run).succeed() == f"No span is new. Version {span} stays served.\n"
    first, second = (each.manifest for each in Registry(workdir.versions).history())
    assert (list(second.spans), second.base_model_id) == ([1, 2], first.model_id)
    editing = second.scores.editing
    assert (editing.spans, 80 < editing.sentences < 100, editing.ter > 0) == ([2], True, True)
    assert f"<td>{editing.ter:.2f}</td>" in workdir.report.read_text()
    assert "learned  spans 1–2" in Command("versions", "--model", workdir.root).succeed()

    store = ml_metadata.MetadataStore(sqlite_metadata_connection_config(str(workdir.metadata)))
    pushed = store.get_artifacts_by_type("PushedModel")[-1].custom_properties["spans"]
    assert list(json.loads(pushed.string_value)) == ["1", "2"]
    examples = store.get_artifacts_by_type("Examples")
    assert {each.properties["span"].int_value for each in examples} >= {1, 2}

    Command("rollback", "--model", workdir.root).succeed()
    assert "is no longer served. Version 3 stays" in Command(*run).succeed()
    assert "and withdrawn" in Command(*run, "--set=gate.max_drop=99").succeed()
    assert Registry(workdir.versions).history()[-1].manifest.model_id == first.model_id
