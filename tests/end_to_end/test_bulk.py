import gzip
import json
import signal

import pytest
from tfx import v1 as tfx

from keras_transformer.stages.bulk import PART_LINES
from processes import Command, kill

WORKERS = (
    "--beam-option=--direct_running_mode=multi_processing",
    "--beam-option=--direct_num_workers=2",
)


def joined(output, pattern):
    return b"".join(path.read_bytes() for path in sorted(output.glob(pattern))).decode()


@pytest.mark.parametrize("options", [(), WORKERS])
def test_a_killed_job_goes_on_and_keeps_order_and_form(saved_model, loaded, tmp_path, options):
    texts = ["A dog.", "", "The cat sees Today", "x" * 20_001]
    alone = dict(zip(texts, (row.text for row in loaded.translate(texts)), strict=True))
    lines = [texts[n % 3] for n in range(2 * PART_LINES + 5)] + texts[3:]
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.en.gz").write_bytes(gzip.compress("\r\n".join(lines).encode("utf-8-sig")))
    (tmp_path / "in/b.jsonl").write_text('{"id": 1.10, "text": "A dog."}\n\n')
    output = tmp_path / "out"
    words = "bulk", "--model", saved_model, "--input", tmp_path / "in/*", "--output", output

    at_second = [("keras_transformer.stages.bulk:PartWriter.__call__", 2, kill)]
    assert Command(*words, faults=at_second).wait().status == -signal.SIGKILL
    ((first, written),) = ((path, path.stat().st_mtime_ns) for path in output.glob("part-*"))
    status, said = Command(*words, *options).wait()

    assert (status, "1 of 4 shards were translated before" in said) == (2, True), said
    assert first.stat().st_mtime_ns == written
    assert joined(output, "part-*.txt") == "".join(f"{alone[line]}\n" for line in lines)
    translation = json.dumps(alone["A dog."], ensure_ascii=False)
    record = f'{{"id": 1.10, "text": "A dog.", "translation": {translation}}}'
    assert joined(output, "part-*.jsonl") == f"{record}\n\n"
    (failed,) = (n for n in map(json.loads, joined(output, "notes-*").splitlines()) if n["error"])
    assert (failed["file"], failed["line"]) == (str(tmp_path / "in/a.en.gz"), len(lines))
    assert json.loads((output / "bulk.json").read_bytes())["errors"] == 1
    assert not (output / ".pending").exists()


def own_pipeline(arguments):
    from components.bulk_translator import BulkTranslator
    from components.candidate_importer import CandidateImporter
    from pipeline.beam_options import BEAM_OPTIONS

    model, folder = arguments
    importer = CandidateImporter(path=model, source="en", target="de")
    bulk = BulkTranslator(saved_model=importer.outputs["saved_model"], pattern=f"{folder}/*.en")
    store = tfx.orchestration.metadata.sqlite_metadata_connection_config(f"{folder}/mlmd")
    pipeline = tfx.dsl.Pipeline(
        "own", folder, store, [importer, bulk], beam_pipeline_args=list(BEAM_OPTIONS)
    )
    tfx.orchestration.LocalDagRunner().run(pipeline)


def test_it_is_a_component_too(saved_model, loaded, tmp_path):
    (tmp_path / "text.en").write_text("A dog.\n")
    Command(saved_model, tmp_path, entry="test_bulk:own_pipeline").succeed()
    expected = f"{loaded.translate(['A dog.'])[0].text}\n"
    assert joined(tmp_path, "BulkTranslator/translations/*/part-*") == expected
