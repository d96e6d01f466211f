import io

import numpy as np
import pytest
from numpy.testing import assert_allclose

from keras_transformer.evaluation.attention import MAX_DRAWN_TOKENS, read_attention
from keras_transformer.layers import attention


@pytest.fixture(scope="module")
def two_layers(make_model, tokenizer):
    return make_model(vocabulary_size=tokenizer.vocabulary_size)


def test_the_maps_are_the_weights_that_the_model_uses(two_layers, tokenizer, monkeypatch):
    maps = read_attention(two_layers, tokenizer, "A dog sees the cat.", "Ein Hund")
    used, softmax = [], attention._softmax_of_scores
    monkeypatch.setattr(
        attention, "_softmax_of_scores", lambda *given: used.append(softmax(*given)) or used[-1]
    )
    source, target = tokenizer.encode(["A dog sees the cat.", "Ein Hund"])
    two_layers((np.array([source]), np.array([[2, *target[:-1]]])))

    for ours, theirs in (
        (maps.encoder, used[:2]),
        (maps.decoder, used[2::2]),
        (maps.cross, used[3::2]),
    ):
        assert_allclose(ours, np.concatenate(theirs), atol=1e-6)
    assert "".join(maps.target_tokens) == "▁Ein▁Hund</s>"


def test_a_translators_maps_are_of_its_own_translation(translator):
    maps, (translation,) = translator.attention("A dog."), translator.translate(["A dog."])
    assert maps.source_tokens[0] == "▁A"
    assert maps.cross.shape[2:] == (len(maps.target_tokens), len(maps.source_tokens))
    assert maps.target_tokens[0].strip("▁") in translation
    with pytest.raises(ValueError, match="one of cross, encoder, decoder, and not 'self'"):
        maps.plot("self")


@pytest.mark.parametrize("kind", ["cross", "encoder", "decoder"])
def test_a_plot_has_every_head_and_takes_tokens_as_text(two_layers, tokenizer, kind):
    maps = read_attention(two_layers, tokenizer, "dog " * 50, "Hund " * 50)
    figure = maps._replace(source_tokens=[r"$\frac$", *maps.source_tokens[1:]]).plot(kind)
    figure.savefig(io.BytesIO())
    assert figure.axes[0].images[0].get_array().count() == 2 * 2 * MAX_DRAWN_TOKENS**2
