"""RequiredBlessing: passes on the first refusal among the checks that a release waits for."""

from tfx.components.util.model_utils import is_model_blessed
from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import ModelBlessing

from components.artifacts import read_summary, set_blessing


@component
def RequiredBlessing(
    check: InputArtifact[ModelBlessing],
    blessing: OutputArtifact[ModelBlessing],
    name: Parameter[str],
    earlier: InputArtifact[ModelBlessing] = None,
) -> None:
    """They form a chain, because on Kubeflow an input takes the output of only one component."""
    if earlier and not is_model_blessed(earlier):
        set_blessing(blessing, False, read_summary(earlier))
        return
    blessed, why = is_model_blessed(check), read_summary(check)
    outcome = f"{name} {'blessed' if blessed else 'did not bless'} the model"
    set_blessing(blessing, blessed, f"{outcome}: {why}" if why else outcome)
