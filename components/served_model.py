"""ServedModel: names the version now served."""

from datetime import datetime, timezone
from pathlib import Path

from tfx.dsl.component.experimental.annotations import OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component

from components.artifacts import ServedVersion, set_summary
from keras_transformer.errors import InputError
from keras_transformer.registry.registry import Registry
from keras_transformer.storage.ownership import claim
from keras_transformer.storage.workdir import Workdir


@component
def ServedModel(
    served: OutputArtifact[ServedVersion], workdir: Parameter[str], cache_key: Parameter[str]
) -> None:
    folder = Workdir(Path(workdir))
    claim(folder)  # On a cluster, no command has done so.
    registry = Registry(folder.versions)
    registry.tidy()
    history = registry.history()
    served.set_string_custom_property("found_at", datetime.now(timezone.utc).isoformat())
    served.set_string_custom_property("versions", str(folder.versions))
    served.set_int_custom_property("version", history[-1].number if history else 0)
    summary = f"version {history[-1].number}" if history else "nothing yet"
    waiting = [each.number for each in registry.canaries() if each.state == "waiting"]
    set_summary(served, f"{summary}, and canary {waiting[0]} waits" if waiting else summary)
    if history:
        if history[-1].damage:
            raise InputError(f"{history[-1].damage} Mend it, or leave it with `rollback`.")
        served.set_string_custom_property("path", str(history[-1].path))
