"""Runs whose artifacts are in a bucket, and whose lineage is in a database."""

import functools
import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from distributed import Client, LocalCluster

from keras_transformer.inference.loading import find_saved_model
from keras_transformer.registry.integrity import find_damage
from keras_transformer.registry.manifest import read_manifest
from keras_transformer.registry.registry import Registry
from keras_transformer.storage import mirror, object_store
from processes import Command, kill, kill_process
from services import PASSWORD, SECRET, database

# Quotes, backslashes and letters beyond ASCII, on their way into ML Metadata and back.
AWKWARD = r"""
[decode]
patterns = ['\\d+ü%5C']
glossary = { "o'\"clock\" 100%" = 'Uhr\日本🙂' }
"""


def write_config(folder, small, bucket, metadata=None, more=""):
    path = folder / "production.toml"
    path.write_text(
        f'extends = "{small[1]}"\nrelease.directory = "{bucket}/models"\n'
        f'pipeline.root = "{bucket}/runs"\n'
        + (f'pipeline.metadata = "{metadata}"\n' if metadata else "")
        + more
    )
    return path


def served(bucket):
    mirror.discard(mirror.local_path(bucket))
    return find_saved_model(f"{bucket}/models")


@pytest.mark.parametrize(
    ("kind", "bucket"), [("postgresql", "s3"), ("mysql", "gs")], indirect=["bucket"]
)
def test_another_machine_goes_on_from_a_killed_run(kind, bucket, small, plain_release, tmp_path):
    with database(kind) as (address, password):
        config = write_config(tmp_path, small, bucket, address, AWKWARD)

        def command(name, folder, *words, **keywords):
            options = "--config", config, "--workdir", tmp_path / folder, *words
            return Command(name, *options, environment=bucket.environment | password, **keywords)

        at_second = [("keras_transformer.training.checkpoints:Checkpoints.save", 2, kill)]
        assert command("run", "first", faults=at_second).wait().status == -signal.SIGKILL
        shutil.rmtree(tmp_path / "first")
        output = command("run", "second", "--set=pipeline.keep_runs=1").succeed()
        command("report", "third", "--no-open").succeed()
        again = command("run", "fourth").succeed()

    assert (output.count("(cached)"), "from step 20" in output) == (3, True), output
    assert f"Released version 1 in {bucket}/models/translator." in output
    assert (again.count("(cached)"), "already released" in again) == (5, True), again
    manifest = read_manifest(served(bucket))
    assert manifest.weights_id == read_manifest(plain_release).weights_id
    assert manifest.decode.glossary == {'o\'"clock" 100%': "Uhr\\日本🙂"}
    report = (tmp_path / "third/report.html").read_text()
    assert ("日本🙂" in report, "Learning rate" in report) == (True, True)
    assert not list(tmp_path.glob("second/[act]*"))  # Artifacts, checkpoints or TensorBoard's logs.
    stored = object_store.list_objects(bucket)
    assert sum("/ServedModel/.system/" in each for each in stored) == 2  # The first was pruned.
    written = [path.read_bytes() for path in tmp_path.glob("*/*") if path.is_file()]
    written += [object_store.read(each) for each in stored if each.endswith(".json")]
    assert not any(secret.encode() in each for secret in (SECRET, PASSWORD) for each in written)


def test_a_store_that_stops_in_a_push_leaves_the_served_version(
    bucket, minio, small, saved_model, plain_release, tmp_path
):
    Registry(f"{bucket}/models/translator").release(saved_model, 0)
    words = "run", "--config", write_config(tmp_path, small, bucket), "--workdir", tmp_path / "w"
    stop = functools.partial(kill_process, minio.process.pid)
    fault = "keras_transformer.storage.object_store:copy", 5, stop
    status, output = Command(*words, environment=bucket.environment, faults=[fault]).wait()
    minio.stop()
    minio.start()
    assert (status, output.count("Error"), output.count("Warning")) == (1, 1, 0), output
    assert output.endswith(
        f"Error: {bucket} does not answer. Once it does, run the command again.\n"
    )
    assert (served(bucket).name, find_damage(served(bucket))) == ("1", None)

    Command(*words, environment=bucket.environment).succeed()
    assert read_manifest(served(bucket)).model_id == read_manifest(plain_release).model_id
    assert (served(bucket).name, find_damage(served(bucket))) == ("2", None)


def test_wrong_credentials_fail_before_any_work(bucket, small, tmp_path):
    def refusal(config, **environment):
        words = "run", "--config", config, "--workdir", tmp_path / "w"
        status, output = Command(*words, environment=bucket.environment | environment).wait()
        assert (status, "✓" in output, "wrong-secret" in output) == (2, False, False), output
        return output

    config = write_config(tmp_path, small, bucket)
    assert "refuses the credentials" in refusal(config, AWS_SECRET_ACCESS_KEY="wrong-secret")
    assert "s3://absent does not exist" in refusal(write_config(tmp_path, small, "s3://absent"))
    assert not (tmp_path / "w").exists()
    with database("postgresql") as (address, _):
        config = write_config(tmp_path, small, bucket, address)
        assert "with the password in PGPASSWORD" in refusal(config, PGPASSWORD="wrong-secret")


@pytest.fixture
def private(tmp_path):
    (tmp_path / "private/tmp").mkdir(parents=True)
    return tmp_path / "private"


@pytest.fixture
def dask_options(bucket, private, tmp_path):
    """For two workers to which the folder `private` is empty."""
    hiding = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    hiding += ['mount -t tmpfs none "$0" && exec "$@"', private]
    if subprocess.run([*hiding, "true"], capture_output=True).returncode:
        pytest.skip("Hiding a folder takes a mount namespace.")
    on_loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, **on_loopback) as cluster, Client(cluster) as client:
        worker = [Path(sys.executable).with_name("dask"), "worker", cluster.scheduler_address]
        worker += ["--host=127.0.0.1", "--nthreads=1", "--no-nanny", "--no-dashboard"]
        worker += ["--dashboard-address=127.0.0.1:0", "--memory-limit=0"]
        workers = [subprocess.Popen([*hiding, *worker]) for _ in range(2)]
        try:
            client.wait_for_workers(2, timeout=120)
            assert list(client.run(lambda: list(private.iterdir())).values()) == [[], []]
            yield [
                "--runner=apache_beam.runners.dask.dask_runner.DaskRunner",
                f"--dask_client_address={cluster.scheduler_address}",
                "--dask_npartitions=2",
            ]
            assert cluster.scheduler.n_tasks > 4
        finally:
            for each in workers:
                each.kill()
                each.wait()


def test_workers_need_no_shared_disk(bucket, dask_options, private, small, corpus, plain_release):
    data = shutil.copytree(corpus.files.location, private / "corpus")
    environment = bucket.environment | {"TMPDIR": str(private / "tmp")}
    on_dask = "[pipeline.component_beam_options]\n" + "".join(
        f"{name} = {json.dumps(dask_options)}\n"
        for name in ("CorpusExampleGen", "Tokenize", "BleuEvaluator")
    )
    config = write_config(private, small, bucket, more=on_dask)
    words = "--config", config, "--data", data, "--workdir", private / "work"
    Command("run", *words, environment=environment).succeed()
    ours, plain = read_manifest(served(bucket)), read_manifest(plain_release)
    assert (ours.model_id, ours.scores.bleu) == (plain.model_id, plain.scores.bleu)

    model = shutil.copytree(plain_release, private / "model")
    words = "--model", model, "--input", data / "val.en", "--output", f"{bucket}/out"
    beam = (f"--beam-option={each}" for each in dask_options)
    Command("bulk", *words, *beam, environment=environment).succeed()
    assert object_store.read(f"{bucket}/out/part-0000000.txt").count(b"\n") == 200
    assert not object_store.list_objects(f"{bucket}/out/.pending")


def test_a_sweep_reads_its_corpus_from_a_bucket(bucket, small, corpus, tmp_path):
    for path in Path(corpus.files.location).iterdir():
        object_store.write(f"{bucket}/corpus/{path.name}", path)
    (tmp_path / "grid.toml").write_text("[variations.narrow.set.model]\nd_ff = 16\n")
    words = "--data", f"{bucket}/corpus", "--grid", tmp_path / "grid.toml", "--only=baseline"
    words += "--workdir", tmp_path / "w", "--set=train.max_steps=20"
    assert "✓ score" in Command("sweep", *small, *words, environment=bucket.environment).succeed()
