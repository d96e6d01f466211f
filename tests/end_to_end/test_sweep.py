import csv
import fcntl
import signal

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams.metadata import parse_session_start_info_plugin_data

from keras_transformer.registry.manifest import read_manifest
from keras_transformer.storage.workdir import Workdir
from processes import Command, kill, kill_parent

GRID = """
[variations]
diverging.set.train.learning_rate = 1e30
narrow.times.model.d_ff = 0.5
"""
SAVE = "keras_transformer.training.checkpoints:Checkpoints.save"


def test_a_sweep_outlives_kills_and_failures_and_releases_nothing(small, plain_release, tmp_path):
    grid, workdir = tmp_path / "grid.toml", Workdir(tmp_path / "workdir")
    grid.write_text(GRID)
    command = "sweep", *small, "--workdir", workdir.root, "--grid", grid

    killed = Command(*command, faults=[(SAVE, 2, kill_parent)]).wait()
    assert killed.status == -signal.SIGKILL
    with (workdir.root / ".lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # The variation's process follows a moment later.
    out_of_memory = Command(*command, "--only", "baseline", faults=[(SAVE, 2, kill)]).wait()
    assert (out_of_memory.status, "Its process got SIGKILL" in out_of_memory.output) == (1, True)
    status, output = Command(*command).wait()

    assert (status, output.splitlines()[-1]) == (1, "Error: Failed: diverging."), output
    assert "60 steps (from step 40)" in output
    assert len(list(workdir.artifacts.glob("Tokenize/tokens/*"))) == 1
    assert not workdir.versions.exists()
    with (workdir.sweeps / "grid.csv").open() as file:
        baseline, diverging, narrow = csv.DictReader(file)
    assert float(baseline["bleu"]) == read_manifest(plain_release).scores.bleu["validation"]
    assert "no longer a number" in diverging["error"]
    assert int(baseline["parameters"]) - int(narrow["parameters"]) == 2 * (2 * 64 * 64 + 64)
    assert (baseline["p_value"], narrow["changes"]) == ("", "model.d_ff = 64")
    assert 0 < float(narrow["p_value"]) <= 1
    assert f"{float(narrow['perplexity']):.2f}" in output

    events = EventAccumulator(str(workdir.sweeps / "grid/narrow")).Reload()
    (content,) = events.PluginTagToContent("hparams").values()
    assert parse_session_start_info_plugin_data(content).hparams["model.d_ff"].number_value == 64
    assert "bleu" in events.Tags()["tensors"]

    table = (workdir.sweeps / "grid.csv").read_text()
    Command(*command, "--only", "baseline").succeed()
    assert (workdir.sweeps / "grid.csv").read_text() == table
    Command(*command, "--only", "baseline", "--set=decode.beam_size=1").succeed()
    assert (workdir.sweeps / "grid-2.csv").read_text() == table  # The first had no baseline.
    assert len((workdir.sweeps / "grid.csv").read_text().splitlines()) == 2
