"""The gate over a series of releases. Each model is a function of the source."""

import itertools

import pytest

from keras_transformer.config.settings import DataSettings, GateSettings
from keras_transformer.data.cleaning.overlap import SEEN_FILE, write_seen
from keras_transformer.evaluation.scored_set import ScoredRow
from keras_transformer.registry.manifest import extra_asset, read_manifest, write_manifest
from keras_transformer.registry.registry import Registry
from keras_transformer.stages.gate import EARLIER, GateStage, Models
from keras_transformer.tasks import DEFAULT_TASK
from publishing import roll_back


@pytest.fixture(scope="module")
def domains(corpus):
    pairs = list(map(tuple, itertools.islice(corpus.train, 400)))
    return pairs[:200], pairs[200:]


class Releases:
    def __init__(self, folder):
        self.folder, self.registry, self._models = folder, Registry(folder / "translator"), {}

    def attempt(self, translate, validation, weights=None, **settings):
        """`translate` makes a row of a pair. Gives the rules that the model breaks."""
        name = str(len(self._models))
        self._models[name], candidate = translate, self.folder / name
        candidate.mkdir()
        (candidate / "saved_model.pb").touch()
        write_manifest(candidate, model_id=name, weights_id=weights)
        history, sets = self.registry.history(), {"validation": validation}
        models = Models(candidate, history[-1].path if history else None)
        gate, data = GateSettings(**settings), DataSettings(dir=".")
        self.stage = GateStage(models, sets, self.registry, DEFAULT_TASK, gate, data)
        paths = {role: path for role, path, _ in self.stage.work()}

        def read(role, split):
            model = self._models[read_manifest(paths[role]).model_id]
            return list(map(model, self.stage.sets[split]))

        self.judgement = verdict, _, passed = self.stage.judge(read, {"validation": ""})
        if verdict.blessed:
            self.registry.release(candidate, len(history), passed=passed)
        return [reason.rule for reason in verdict.reasons]


@pytest.fixture
def releases(tmp_path):
    return Releases(tmp_path)


def wrong_on(pairs):
    """Perfect, but for the order of the words in these."""

    def translate(pair):
        words = pair[1].rstrip(".").split()
        return ScoredRow(*pair, f"{' '.join(words[::-1])}." if pair in pairs else pair[1])

    return translate


def test_small_losses_do_not_add_up(releases, domains):
    first, second = domains
    assert releases.attempt(wrong_on([]), first) == []
    assert releases.attempt(wrong_on(first[:2]), second) == []
    assert releases.attempt(wrong_on(first[:4]), second) == ["regression"]
    assert "below version 1's 100.00" in str(releases.judgement.verdict)
    name = releases.registry.passed_sets()[0].name
    assert releases.attempt(wrong_on(first), second, retired_sets=[name]) == []


def test_the_best_version_that_is_not_withdrawn_sets_the_floor(releases, domains):
    first, second = domains
    releases.attempt(wrong_on(first[:20]), first)
    releases.attempt(wrong_on([]), first)
    assert not releases.stage.sets[EARLIER]  # Today's sentences are not translated twice.
    assert releases.attempt(wrong_on(first[:20]), second) == ["regression"]
    roll_back(releases.registry.versions)
    assert releases.attempt(wrong_on(first[:20]), second) == []


def test_a_version_that_gained_nothing_sets_the_floor_once_the_first_is_withdrawn(
    releases, domains
):
    for weights in "aba":
        assert releases.attempt(wrong_on([]), domains[0], weights) == []
    roll_back(releases.registry.versions)
    assert releases.attempt(wrong_on(domains[0]), domains[1]) == ["regression"]
    assert "below version 2's" in str(releases.judgement.verdict)


@pytest.mark.parametrize(("seen", "broken"), [(100, []), (101, ["drop", "drop"])])
def test_what_the_served_model_was_trained_on_is_left_out_if_enough_remains(
    releases, domains, seen, broken
):
    first, second = domains
    releases.attempt(wrong_on(second[seen:]), first)
    write_seen(
        (s for s, _ in second[:seen]), extra_asset(releases.registry.versions / "1", SEEN_FILE)
    )
    assert releases.attempt(wrong_on(second), second) == broken
    assert len(releases.judgement.verdict.caveats) == bool(broken)


def test_a_set_that_is_too_small_is_not_remembered(releases, domains):
    releases.attempt(wrong_on([]), domains[0][:99])
    assert releases.registry.history()
    assert not releases.registry.passed_sets()


@pytest.mark.parametrize("says_so", [True, None])
def test_a_real_model_beats_a_served_one_that_hands_back_its_sources(releases, domains, says_so):
    """Before format 3, a model does not say that it does."""
    pairs = [(f"{source} ({source})", f"{target} ({source})") for source, target in domains[0]]

    def failing(pair):
        return ScoredRow(*pair, pair[0], is_untranslated=says_so)

    assert releases.attempt(failing, pairs) == ["fault_ceiling"]
    assert releases.attempt(failing, pairs, max_fault_rise=1.0, min_sentences=999) == []
    assert releases.attempt(lambda pair: ScoredRow(*pair, pair[1].partition(" (")[0]), pairs) == []
    assert releases.judgement.scores.served.bleu == 0
