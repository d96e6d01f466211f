"""Two processes on loopback stand in for two machines."""

import contextlib
import json
import socket

import numpy as np
import pytest

from keras_transformer.registry.versions import list_versions
from keras_transformer.storage.workdir import Workdir
from processes import Command, kill, terminate

STEP = "keras_transformer.training.checkpointer:Checkpointer.on_train_batch_end"


def free_addresses():
    with contextlib.ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in "ab"]
        return {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in sockets]}


@pytest.fixture
def together(small, tmp_path):
    def together(command, *, worker_options=(), worker_faults=()):
        cluster = free_addresses()

        def start(index, options, faults):
            config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
            words = command, *small, "--workdir", tmp_path, *options
            return Command(*words, faults=faults, environment={"TF_CONFIG": config})

        machines = [start(0, (), ()), start(1, worker_options, worker_faults)]
        return [machine.wait() for machine in machines]

    return together


def checkpoint(workdir, name):
    (path,) = workdir.glob(f"checkpoints/*/{name}.npz")
    return np.load(path)


def test_two_machines_outlive_a_signal_and_a_kill_and_train_what_one_does(
    together, tmp_path, plain_release
):
    for status, output in together("train", worker_faults=[(STEP, 7, terminate)]):
        assert (status, "Interrupted" in output) == (1, True), output
    assert json.loads(checkpoint(tmp_path, "interrupted")["state"].item())["step"] == 7

    chief, _ = together("train", worker_faults=[(STEP, 36, kill)])
    assert (chief.status, "A machine in TF_CONFIG has stopped" in chief.output) == (1, True), chief

    chief, worker = together("run")
    assert (chief.status, worker.status) == (0, 0), (chief, worker)
    assert "2 replicas" in chief.output
    assert "60 steps (from step 40)" in chief.output
    assert list(list_versions(Workdir(tmp_path).versions)) == [1]
    assert not list(tmp_path.glob("workers/1/checkpoints/*"))
    ours, plain = (
        checkpoint(workdir, "step-00000060") for workdir in (tmp_path, plain_release.parents[2])
    )
    # Adam makes steps of rounding errors in the keys' biases, which have no true gradient.
    for name in (name for name in plain if name.startswith("weights") and plain[name].ndim == 2):
        assert np.linalg.norm(ours[name] - plain[name]) < 0.02 * np.linalg.norm(plain[name]), name

    chief, worker = together("run")
    assert (chief.status, worker.status) == (0, 0), (chief, worker)
    assert "already released" in chief.output


def test_a_signal_ends_the_wait_for_the_others(small, tmp_path):
    config = {"cluster": free_addresses(), "task": {"type": "worker", "index": 1}}
    fault = "keras_transformer.training.multi_worker:_report_to_chief", 3, terminate
    words, environment = ("train", *small, "--workdir", tmp_path), {"TF_CONFIG": json.dumps(config)}
    status, output = Command(*words, faults=[fault], environment=environment).wait()
    assert (status, "Interrupted" in output) == (1, True), output


def test_a_signal_is_heard_between_joining_and_training(together):
    fault = "keras_transformer.stages.tokenize:tokenize_part", 1, terminate
    chief, worker = together("train", worker_faults=[fault])
    assert (chief.status, worker.status, "Interrupted" in worker.output) == (1, 1, True), worker


def test_machines_with_different_configs_are_refused(together):
    for status, output in together("train", worker_options=["--set", "train.seed=2"]):
        assert (status, "machines in TF_CONFIG differ" in output) == (2, True), output
