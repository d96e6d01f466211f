"""ServedModel: names the version now served."""

from datetime import datetime, timezone
from pathlib import Path

from tfx.dsl.component.experimental.annotations import OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component

from components.artifacts import ServedVersion, set_summary
from keras_transformer.registry.registry import Registry
from keras_transformer.stages.release import find_served
from keras_transformer.storage.mirror import location_of
from keras_transformer.storage.ownership import claim
from keras_transformer.storage.workdir import Workdir


@component
def ServedModel(
    served: OutputArtifact[ServedVersion],
    workdir: Parameter[str],
    cache_key: Parameter[str] = "",
    directory: Parameter[str] = None,
) -> None:
    """In a pipeline with a cache, `cache_key` must be new in each run.

    `directory` is `release.directory`.
    """
    folder = Workdir(Path(workdir), Workdir.at(Path(workdir)).places._replace(serving=directory))
    claim(folder)  # On a cluster, no command has done so.
    registry = Registry(folder.versions)
    found = find_served(registry)
    served.set_string_custom_property("found_at", datetime.now(timezone.utc).isoformat())
    served.set_string_custom_property("versions", location_of(folder.versions))
    served.set_int_custom_property("version", found.number if found else 0)
    served.set_string_custom_property("path", location_of(found.path) if found else "")
    summary = f"version {found.number}" if found else "nothing yet"
    waiting = [each.number for each in registry.canaries() if each.state == "waiting"]
    set_summary(served, f"{summary}, and canary {waiting[0]} waits" if waiting else summary)
