"""A user's files with the names of this project's packages, as beside a notebook."""

import os
import subprocess
import sys

import pytest

LIBRARY = """
import serving as before
import keras_transformer as kt
kt.Translator, kt.BleuCallback
import serving, pipeline
assert serving is before and serving.OWNER == pipeline.OWNER == "user"
"""
COMMAND = "from keras_transformer.cli.main import main; main(['run', '--help'])"
WORKER = """
import subprocess, sys
from keras_transformer.cli.process import prepare_process
prepare_process()
subprocess.run([sys.executable, "-m", "components.totals"], check=True)
"""
NEEDS_SAFE_PATH = pytest.mark.skipif(sys.version_info < (3, 11), reason="It needs PYTHONSAFEPATH.")


@pytest.mark.parametrize("program", [LIBRARY, COMMAND, pytest.param(WORKER, marks=NEEDS_SAFE_PATH)])
def test_a_users_own_modules_break_nothing(tmp_path, program):
    (tmp_path / "components").mkdir()
    for name in ("serving.py", "pipeline.py", "components/__init__.py"):
        (tmp_path / name).write_text('OWNER = "user"')
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONSAFEPATH"}
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, env=environment, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
