import io
from types import SimpleNamespace

import pytest
from rich.console import Console
from tfx.types.standard_artifacts import InfraBlessing, ModelBlessing

from components.artifacts import set_skipped
from keras_transformer.registry.manifest import ValidationScores
from keras_transformer.screen import Screen
from keras_transformer.workdir import Workdir
from pipeline.ending import _warn_of_leaks, finished_ending


@pytest.mark.parametrize(("seen", "warned"), [(3, True), (0, False), (None, False)])
def test_a_served_model_that_saw_the_validation_set_gets_a_warning(seen, warned):
    shown = io.StringIO()
    _warn_of_leaks(ValidationScores(version=2, validation_seen=seen), Screen(Console(file=shown)))
    assert ("2 was trained on 3 of today's validation" in shown.getvalue()) == warned


def test_a_rerun_points_to_the_canary_that_waits(tmp_path):
    blessings = {"BleuEvaluator": ModelBlessing(), "ServingValidator": InfraBlessing()}
    blessings["BleuEvaluator"].set_int_custom_property("waiting_as", 3)
    executions = {}
    for name, blessing in blessings.items():
        set_skipped(blessing, "")
        executions[name] = SimpleNamespace(outputs={"blessing": blessing})
    verdict = finished_ending(executions, Workdir(tmp_path))
    assert (verdict.outcome, verdict.serving) == ("unchanged", "Nothing is served.")
    assert verdict.earlier_release(Workdir(tmp_path)) == tmp_path / "serving/translator-canary/3"
