"""ServedModel: names the version now served."""

from pathlib import Path

from tfx.dsl.component.experimental.annotations import OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component

from components.artifacts import ServedVersion, set_summary
from serving.errors import ServingError
from serving.history import read_history


@component
def ServedModel(
    served: OutputArtifact[ServedVersion], versions_dir: Parameter[str], asked_at: Parameter[str]
) -> None:
    """`asked_at` differs on every run, so the answer never comes from the cache."""
    history = read_history(Path(versions_dir))
    released = [
        [release.version, *map(release.manifest.get, ("model_id", "code_id"))]
        for release in history
    ]
    served.set_json_value_custom_property("released", released)
    served.set_int_custom_property("version", history[-1].version if history else 0)
    set_summary(served, f"version {history[-1].version}" if history else "nothing yet")
    if history:
        if history[-1].damage:
            raise ServingError(f"{history[-1].damage} Mend it, or leave it with `rollback`.")
        served.set_string_custom_property("path", str(history[-1].path))
        served.set_string_custom_property("languages", history[-1].manifest.get("languages", ""))
