import shutil
from pathlib import Path

import pytest

from pipeline.code_fingerprint import code_fingerprint

ROOT = Path(__file__).parents[2]
COMPONENTS = "corpus_example_gen", "tokenize", "trainer", "exporter"


def fingerprints(root):
    return {name: code_fingerprint(f"components.{name}", root=root) for name in COMPONENTS}


@pytest.mark.parametrize(
    ("file", "added", "stale"),
    [
        ("layers/attention.py", "# A comment.", ""),
        ("layers/attention.py", '"""A docstring."""', ""),
        ("cli/train.py", "x = 1", ""),
        ("layers/attention.py", "x = 1", "trainer exporter"),
        ("training/schedule.py", "x = 1", "trainer"),
        ("data/augmentation.py", "x = 1", "trainer"),
        ("config/settings.py", "x = 1", " ".join(COMPONENTS)),
        ("data/reading/treebank.py", "x = 1", " ".join(COMPONENTS)),  # For F1.
        ("training/fused_loss.py", "x = 1", "trainer"),  # Imported inside a function.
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
