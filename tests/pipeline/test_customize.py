"""What `pipeline.customize` can add, and how a mistake in the user's function is told."""

import itertools
import sys

import pytest
from click.testing import CliRunner

from keras_transformer.cli.main import main
from keras_transformer.errors import InputError
from keras_transformer.stages.job import load_config
from keras_transformer.storage.workdir import Workdir
from pipeline.cache_keys import CacheKeys
from pipeline.graph import create_pipeline

HEADER = """
from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import Model, ModelBlessing, PushedModel

@component
def Check(model: InputArtifact[Model], blessing: OutputArtifact[ModelBlessing]): pass

@component
def Notify(pushed: InputArtifact[PushedModel], blessing: OutputArtifact[ModelBlessing]): pass

def customize(graph):
    """
NUMBERS = itertools.count()


@pytest.fixture
def build(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def build(body, name="{module}:customize"):
        module = f"checks_{next(NUMBERS)}"
        (tmp_path / f"{module}.py").write_text(HEADER + body)
        setting = f'pipeline.customize = "{name.format(module=module)}"'
        (tmp_path / "my.toml").write_text(f'extends = "demo"\n{setting}')
        job = "run", load_config(tmp_path / "my.toml"), Workdir(tmp_path), "", CacheKeys()
        return [node.id for node in create_pipeline(*job, cached=False, resume=True).components]

    return build


def test_checks_run_before_the_pusher_and_its_readers_after_it(build):
    order = build(
        "graph.add(Notify(pushed=graph.pushed_model))\n"
        "    for name in 'AB':\n"
        "        check = graph.add(Check(model=graph.model).with_id(name))\n"
        "        graph.require(check.outputs['blessing'])"
    )
    assert max(map(order.index, "AB")) < order.index("Pusher") < order.index("Notify")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("1 / 0", r"checks_\d+\.py, line 13: ZeroDivisionError"),
        ("def", r"SyntaxError: .*checks_\d+\.py, line 13"),
        ("graph.add(graph.model)", "line 13: graph.add takes a TFX component"),
        ("graph.require(graph.model)", "of the type ModelBlessing"),
        ("graph.require(Check(model=graph.model).outputs['blessing'])", "pass Check to graph.add"),
        ("graph.add(Check(model=graph.model).with_id('Pusher'))", "two components are called"),
        (
            "graph.require(graph.add(Notify(pushed=graph.pushed_model)).outputs['blessing'])",
            "cannot wait for Notify",
        ),
    ],
)
def test_a_mistake_in_the_function_is_one_line(build, body, message):
    with pytest.raises(InputError, match=rf"^pipeline\.customize: .*{message}"):
        build(body)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("{module}", "is not MODULE:FUNCTION"),
        ("{module}.py:customize", "ModuleNotFoundError"),
        ("{module}:other", "has no function other"),
        ("nowhere:customize", "No module named 'nowhere'"),
    ],
)
def test_a_name_that_leads_nowhere_is_refused(build, name, message):
    with pytest.raises(InputError, match=message):
        build("pass", name)


def test_a_module_that_a_library_hides_is_refused(build, tmp_path):
    (tmp_path / "json.py").touch()
    with pytest.raises(InputError, match="an installed module is also called json"):
        build("pass", "json:loads")


@pytest.mark.parametrize("change", ["train.max_steps=5", "decode.beam_size=2", "model.preset=tiny"])
def test_release_refuses_a_setting_of_how_a_model_is_made(saved_model, tmp_path, change):
    command = ["release", "--model", saved_model, "--workdir", tmp_path / "work", "--set", change]
    result = CliRunner().invoke(main, list(map(str, command)))
    assert (result.exit_code, "has no effect on `release`" in result.stderr) == (2, True)
    assert not (tmp_path / "work").exists()
