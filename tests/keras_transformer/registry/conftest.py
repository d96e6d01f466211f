import shutil

import pytest

from keras_transformer.evaluation.scored_set import ScoredRow
from keras_transformer.registry.manifest import Manifest
from keras_transformer.registry.passed_sets import PassedSet
from keras_transformer.registry.registry import Registry
from keras_transformer.registry.versions import list_versions
from keras_transformer.registry.withdrawals import Identity
from publishing import roll_back


@pytest.fixture
def exported(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/saved_model.pb").write_text("graph")
    return tmp_path / "model"


@pytest.fixture
def registry(tmp_path):
    return Registry(tmp_path / "serving/translator")


@pytest.fixture
def play(registry, exported):
    """Takes events between spaces, and gives the model of each version.

    `a` releases the weights a, `a2` the same with other settings, and `A` makes a canary. Each has
    passed on a set of its own. `!` promotes, `<` rolls back, `<2` goes to 2, and `-2` deletes it.
    """

    def release(event, registry):
        name, served = event.lower(), max(list_versions(registry.versions), default=0)
        fields = {"model_id": name, "weights_id": name[0], "run_id": f"run {event}"}
        rows = [ScoredRow(f"source {name}", "reference", "output")]
        passed = [PassedSet.sample(name, rows, "origin", Identity.of(Manifest(**fields)))]
        registry.release(exported, served, canary=event != name, passed=passed, **fields)

    def play(events, registry=registry):
        for event in events.split():
            if event == "!":
                registry.promote(check=lambda model: None)
            elif event[0] == "<":
                roll_back(registry.versions, int(event[1:]) if event[1:] else None)
            elif event[0] == "-":
                shutil.rmtree(registry.versions / event[1:])
            else:
                release(event, registry)
        return " ".join(each.manifest.model_id or "?" for each in registry.history())

    return play
