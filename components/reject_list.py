"""RejectList: writes `rejects.csv`, from the pairs that cleaning and tokenizing dropped."""

from pathlib import Path

from tfx.dsl.component.experimental.annotations import InputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import Examples

from keras_transformer.stages.tokenize import list_rejects


@component
def RejectList(
    examples: InputArtifact[Examples],
    tokens: InputArtifact[Examples],
    path: Parameter[str],
    cache_key: Parameter[str],
) -> None:
    """It is not part of Tokenize, because the file must be this run's when that is cached too."""
    list_rejects(Path(examples.uri), Path(tokens.uri), Path(path))
