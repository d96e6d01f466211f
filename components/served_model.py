"""ServedModel: names the version now served."""

from pathlib import Path

from tfx.dsl.component.experimental.annotations import OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component

from components.artifacts import ServedVersion, set_summary
from serving.manifest import read_manifest
from serving.versions import list_versions


@component
def ServedModel(
    served: OutputArtifact[ServedVersion], versions_dir: Parameter[str], asked_at: Parameter[str]
) -> None:
    """`asked_at` differs on every run, so the answer never comes from the cache."""
    versions = list_versions(Path(versions_dir))
    manifests = {number: read_manifest(path) for number, path in versions.items()}
    highest = max(versions, default=0)
    served.set_int_custom_property("version", highest)
    served.set_json_value_custom_property(
        "released",
        {manifest["model_id"]: n for n, manifest in manifests.items() if "model_id" in manifest},
    )
    if versions:
        served.set_string_custom_property("path", str(versions[highest]))
        served.set_string_custom_property("languages", manifests[highest].get("languages", ""))
    set_summary(served, f"version {highest}" if versions else "nothing yet")
