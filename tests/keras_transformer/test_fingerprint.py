import shutil
from pathlib import Path

import pytest

from keras_transformer.fingerprint import code_fingerprint, training_code_fingerprint

ROOT = Path(__file__).parents[2]
COMPONENTS = "corpus_example_gen", "tokenize", "trainer", "exporter"


def fingerprints(root):
    of_components = {name: code_fingerprint(f"components.{name}", root=root) for name in COMPONENTS}
    return of_components | {"checkpoints": training_code_fingerprint(root)}


@pytest.mark.parametrize(
    ("file", "added", "stale"),
    [
        ("layers/attention.py", "# A comment.", ""),
        ("layers/attention.py", '"""A docstring."""', ""),
        ("cli/train.py", "x = 1", ""),
        ("layers/attention.py", "x = 1", "trainer exporter checkpoints"),
        ("training/schedule.py", "x = 1", "trainer checkpoints"),
        ("data/augmentation.py", "x = 1", "trainer checkpoints"),
        ("config/settings.py", "x = 1", " ".join([*COMPONENTS, "checkpoints"])),
        ("data/reading/treebank.py", "x = 1", " ".join([*COMPONENTS, "checkpoints"])),  # For F1.
        ("training/fused_loss.py", "x = 1", "trainer checkpoints"),  # Imported inside a function.
        # These components run again, and the Trainer then finds its checkpoints finished.
        ("training/reporter.py", "x = 1", "trainer"),
        ("inference/graph.py", "x = 1", "trainer exporter"),
    ],
)
def test_an_edit_makes_stale_only_what_it_can_change(tmp_path, file, added, stale):
    for package in ("keras_transformer", "components", "serving"):
        shutil.copytree(ROOT / package, tmp_path / package, ignore=shutil.ignore_patterns("*.pyc"))
    with (tmp_path / "keras_transformer" / file).open("a") as edited:
        edited.write(added)
    before, after = fingerprints(ROOT), fingerprints(tmp_path)
    assert {name for name in before if before[name] != after[name]} == set(stale.split())


def test_a_module_without_source_has_no_fingerprint():
    with pytest.raises(FileNotFoundError, match="missing is not in"):
        code_fingerprint("components.missing")
