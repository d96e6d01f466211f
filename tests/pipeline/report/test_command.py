import pytest
from click.testing import CliRunner

from keras_transformer.storage.workdir import Workdir
from pipeline.report.command import report


@pytest.mark.parametrize(
    ("metadata", "cause"),
    [(None, "No `run` has ended"), (b"", "No `run` has ended"), (b"x" * 999, "cannot be read")],
)
def test_a_folder_without_a_run_is_bad_input(tmp_path, metadata, cause):
    workdir = Workdir(tmp_path)
    workdir.mark()
    if metadata is not None:
        workdir.metadata.write_bytes(metadata)
    result = CliRunner().invoke(report, ["--workdir", str(tmp_path), "--no-open"])
    assert (result.exit_code, cause in result.output) == (2, True), result.output
