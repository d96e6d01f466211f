from types import SimpleNamespace

from tfx.types.standard_artifacts import InfraBlessing, ModelBlessing

from components.artifacts import set_skipped
from keras_transformer.storage.workdir import Workdir
from pipeline.ending import finished_ending


def test_a_rerun_points_to_the_canary_that_waits(tmp_path):
    blessings = {"BleuEvaluator": ModelBlessing(), "ServingValidator": InfraBlessing()}
    blessings["BleuEvaluator"].set_int_custom_property("waiting_as", 3)
    executions = {"Pusher": SimpleNamespace(inputs={})}
    for name, blessing in blessings.items():
        blessing.uri = str(tmp_path)
        set_skipped(blessing, "")
        executions[name] = SimpleNamespace(outputs={"blessing": blessing})
    verdict = finished_ending(executions, Workdir(tmp_path))
    assert (verdict.outcome, verdict.serving) == ("unchanged", "Nothing is served.")
    assert verdict.earlier_release(Workdir(tmp_path)) == tmp_path / "serving/translator-canary/3"
