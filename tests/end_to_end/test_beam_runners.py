"""Other Beam runners give the same pairs, the same model and the same BLEU."""

import json

import pytest
from distributed import LocalCluster

from keras_transformer.data import records
from keras_transformer.registry.manifest import read_manifest
from processes import Command

OUR_COMPONENTS = "CorpusExampleGen", "Tokenize", "BleuEvaluator"
DASK_RUNNER = "--runner=apache_beam.runners.dask.dask_runner.DaskRunner"


@pytest.fixture
def multi_process():
    options = ["--direct_running_mode=multi_processing", "--direct_num_workers=2"]
    return [f"--set=pipeline.beam_options={json.dumps(options)}"]


@pytest.fixture
def dask():
    with LocalCluster(
        n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0"
    ) as cluster:
        address = f"--dask_client_address={cluster.scheduler_address}"
        options = json.dumps([DASK_RUNNER, address, "--dask_npartitions=2"])
        yield [f"--set=pipeline.component_beam_options.{name}={options}" for name in OUR_COMPONENTS]
        assert cluster.scheduler.n_tasks > len(OUR_COMPONENTS)


def stored_pairs(workdir):
    (examples,) = workdir.glob("artifacts/CorpusExampleGen/examples/*")
    splits = "train", "validation", "test"
    return [list(records.read_pairs(records.parts(examples, split))) for split in splits]


@pytest.mark.parametrize("runner", ["multi_process", "dask"])
def test_a_runner_changes_no_result(runner, request, small, serving_workdir, plain_release):
    options = request.getfixturevalue(runner)
    output = Command("run", *small, "--workdir", serving_workdir.root, *options).succeed()

    assert stored_pairs(serving_workdir.root) == stored_pairs(plain_release.parents[2])
    assert output.count(f"{len(stored_pairs(serving_workdir.root)[0]):,} training") == 2
    versions = serving_workdir.versions / "2", plain_release
    ours, plain = (read_manifest(version).stored() for version in versions)
    assert ours["model_id"] == plain["model_id"]
    assert ours["scores"]["bleu"] == plain["scores"]["bleu"]
    assert ours["scores"]["faults"] == plain["scores"]["faults"]
    assert ours["scores"]["bleu"]["validation"] > ours["scores"]["served"]["bleu"]
