"""ServedModel: names the version now served, and the canary that waits beside it."""

import json
from datetime import datetime, timezone
from pathlib import Path

from tfx.dsl.component.experimental.annotations import OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component

from components.artifacts import ServedVersion, export_identity, set_summary
from keras_transformer.workdir import Workdir
from serving.canary import read_canaries
from serving.errors import ServingError
from serving.versions import read_history


@component
def ServedModel(
    served: OutputArtifact[ServedVersion], workdir: Parameter[str], cache_key: Parameter[str]
) -> None:
    folder = Workdir(Path(workdir))
    folder.create()  # On a cluster, no command has done so.
    history = read_history(folder.versions)
    served.set_string_custom_property("found_at", datetime.now(timezone.utc).isoformat())
    released = [[each.version, each.state, *export_identity(each.manifest)] for each in history]
    waiting = [each for each in read_canaries(folder.versions) if each.state == "waiting"]
    # As text, because Kubeflow wraps a list in an object on its way to the next step.
    served.set_string_custom_property("released", json.dumps(released))
    served.set_string_custom_property("canary", str(waiting[0].path) if waiting else "")
    served.set_int_custom_property("version", history[-1].version if history else 0)
    summary = f"version {history[-1].version}" if history else "nothing yet"
    set_summary(served, f"{summary}, and canary {waiting[0].number} waits" if waiting else summary)
    if history:
        if history[-1].damage:
            raise ServingError(f"{history[-1].damage} Mend it, or leave it with `rollback`.")
        served.set_string_custom_property("path", str(history[-1].path))
        served.set_string_custom_property("languages", history[-1].manifest.get("languages", ""))
