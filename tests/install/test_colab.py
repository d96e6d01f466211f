"""The notebook, from its own `pip install` on, among the versions that Colab has."""

import re
import shutil

import nbformat
import pytest


def test_the_notebook_runs_and_replaces_nothing_that_is_loaded(
    python313, make_environment, repository
):
    if not python313:
        pytest.skip("Colab has Python 3.13, which is not installed.")
    colab = make_environment(python313)
    colab.uv_install("--requirement", repository / "requirements/colab.txt")
    before = set(colab("pip", "freeze").splitlines())
    notebook = (
        shutil.copytree(repository, colab.folder / "clone") / "notebooks/train_with_fit.ipynb"
    )
    colab("jupyter-execute", "--inplace", notebook)

    replaced = before - set(colab("pip", "freeze").splitlines())
    # No kernel has imported SentencePiece by then, so it needs no restart.
    assert {each.partition("==")[0] for each in replaced} <= {"sentencepiece"}
    colab("python", "-c", "import transformers")
    outputs = [
        each for cell in nbformat.read(notebook, 4).cells for each in cell.get("outputs", [])
    ]
    printed = "".join(
        each.get("text", "") + each.get("data", {}).get("text/plain", "") for each in outputs
    )
    assert float(re.findall(r"val_bleu: (\S+)", printed)[-1]) > 80
    assert "Die Katze hat einen Vogel gesehen." in printed
    assert ("Österreich" in printed, "sieht den Vierbeiner" in printed) == (True, True)
    assert sum("image/png" in each.get("data", {}) for each in outputs) == 3
    assert list(notebook.parent.glob("transformer-*/exported/saved_model.pb"))
