import subprocess
import sys

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

import keras_transformer as kt

LIKE_T5 = {
    "norm": "pre",
    "norm_type": "rms",
    "positions": "relative",
    "bias": False,
    "activation": "gated_gelu",
    "tied_output": False,
}


@pytest.mark.parametrize(("preset", "parameters"), [("base", 63_082_496), ("big", 214_245_376)])
def test_presets_have_the_papers_sizes(preset, parameters):
    with keras.StatelessScope(initialize_variables=False):  # Shapes without the memory.
        model = kt.Transformer(kt.TransformerConfig.preset(preset, vocabulary_size=37_000))
    assert model.count_params() == parameters


def test_tiny_has_the_published_size():
    model = kt.Transformer(kt.TransformerConfig.preset("tiny", vocabulary_size=10_000))
    assert round(model.count_params() / 1e6, 1) == 2.6


def test_no_position_sees_the_future(model, source, target):
    changed = target.copy()
    changed[:, 3:] += 1
    before, after = model((source, target)), model((source, changed))
    assert_allclose(before[:, :3], after[:, :3], atol=1e-6)
    assert not np.allclose(before[:, 3], after[:, 3], atol=1e-2)


def test_padding_changes_nothing(model, source, target):
    alone = model((source[1:, :3], target[1:, :4]))
    assert_allclose(model((source, target))[1:, :4], alone, atol=1e-5)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"positions": "learned"},
        {"heads": 3, "d_k": 4, "d_v": 6},
        {"norm": "pre", "activation": "gelu", "decoder_layers": 3},
        {"output_bias": True},
        LIKE_T5,
    ],
    ids=str,
)
def test_cached_decoding_equals_the_full_pass(make_model, source, target, changes):
    model = make_model(**changes)
    beams = np.stack([target, target[::-1]], axis=1)
    full = np.stack([model((source, beams[:, beam])) for beam in range(2)], axis=1)
    cache = model.start_decoding(source, beam_size=2, capacity=8)
    for position in range(target.shape[1]):
        logits, cache = model.decode_step(beams[:, :, position], position, cache)
        assert_allclose(logits, full[:, :, position], atol=1e-4)


def test_a_pretrained_shape_trains_in_half_precision_and_is_stored_whole(
    make_model, uneven_batch, tmp_path
):
    model, inputs = make_model("mixed_bfloat16", **LIKE_T5, output_bias=True), uneven_batch[0]
    before = model.get_weights()
    model.compile("adam", kt.LabelSmoothedCrossentropy())
    model.train_on_batch(*uneven_batch)
    assert all((old != new).any() for old, new in zip(before, model.get_weights(), strict=True))
    model.save(tmp_path / "model.keras")
    assert_allclose(keras.saving.load_model(tmp_path / "model.keras")(inputs), model(inputs))


def test_dropout_acts_in_training_alone(make_model, source, target):
    model, inputs = make_model(dropout=0.3), (source, target)
    assert_allclose(model(inputs), model(inputs))
    assert not np.allclose(model(inputs, training=True), model(inputs, training=True))


@pytest.mark.parametrize("dtype", ["mixed_bfloat16", "mixed_float16"])
def test_half_precision_survives_a_fully_padded_row(make_model, source, target, dtype):
    source[1] = target[1] = 0
    half, full = (np.asarray(make_model(d)((source, target))) for d in (dtype, "float32"))
    assert half.dtype == np.float32
    assert np.isfinite(half).all()
    assert 0 < np.abs(half[0] - full[0]).max() < 0.3


@pytest.mark.parametrize("xla", ["auto", True])
def test_plain_fit_learns_and_a_keras_file_keeps_everything(uneven_batch, tmp_path, xla):
    keras.utils.set_random_seed(0)
    config = kt.TransformerConfig.preset(
        "tiny", vocabulary_size=20, layers=1, d_model=32, dropout=0.1, positions="learned"
    )
    model = kt.Transformer(config)
    schedule = kt.WarmupSchedule(d_model=32, warmup_steps=20, peak_rate=0.01)
    model.compile(
        keras.optimizers.Adam(schedule), kt.LabelSmoothedCrossentropy(0.05), jit_compile=xla
    )
    inputs, labels = uneven_batch
    losses = model.fit(inputs, labels, epochs=30, verbose=0).history["loss"]
    assert losses[-1] < 0.6 * losses[0]

    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert_allclose(loaded(inputs), model(inputs))
    assert loaded.config == config
    assert loaded.loss.smoothing == 0.05
    assert float(loaded.optimizer.learning_rate) == float(model.optimizer.learning_rate)


def test_importing_the_package_is_enough_to_load_a_model(model, tmp_path, pytestconfig):
    model.save(tmp_path / "model.keras")
    program = (
        "import sys, keras, keras_transformer; "
        "print(keras.saving.load_model(sys.argv[1]).count_params())"
    )
    command = [sys.executable, "-c", program, tmp_path / "model.keras"]
    printed = subprocess.check_output(command, cwd=pytestconfig.rootpath, text=True)
    assert int(printed) == model.count_params()


def test_a_model_from_a_later_release_is_refused(model):
    with pytest.raises(kt.InputError, match="format version 4"):
        kt.Transformer.from_config(model.get_config() | {"format_version": 4})


def test_accuracy_leaves_out_the_padding(model, source, target):
    predicted = np.argmax(model((source, target)), axis=-1)
    labels = np.where(target == 0, 0, predicted)
    assert (labels != predicted).any()
    model.compile("adam", kt.LabelSmoothedCrossentropy(), metrics=["accuracy"])
    assert model.evaluate((source, target), labels, verbose=0, return_dict=True)["accuracy"] == 1
    labels[0, 0] = labels[0, 0] % 19 + 1
    logs = model.fit((source, target), labels, verbose=0).history
    assert logs["accuracy"] == [pytest.approx(1 - 1 / np.count_nonzero(labels))]


def test_weights_keep_the_names_and_order_that_stored_models_know(make_model):
    def linear(*names):
        return [f"{name}.{weight}" for name in names for weight in ("kernel", "bias")]

    def sublayer(name, *parts):
        norm = [f"after_{name}.norm.{weight}" for weight in ("gamma", "beta")]
        return linear(*(f"{name}.{part}" for part in parts)) + norm

    projections = "to_queries", "to_keys", "to_values", "to_output"
    shared = sublayer("self_attention", *projections) + sublayer("feed_forward", "inner", "outer")
    decoder = shared + sublayer("cross_attention", *projections)
    model = make_model(encoder_layers=2, decoder_layers=1)
    assert list(model.named_weights()) == [
        "embedding.table",
        *(f"encoder.encoder_layer{suffix}.{name}" for suffix in ("", "_1") for name in shared),
        *(f"decoder.decoder_layer.{name}" for name in decoder),
    ]


@pytest.mark.parametrize("changes", [{}, {"norm": "pre", "positions": "learned"}], ids=str)
def test_every_weight_has_a_name(make_model, changes):
    model = make_model(**changes)
    assert list(map(id, model.named_weights().values())) == list(map(id, model.weights))


def test_a_keras_file_keeps_another_shape(make_model, source, target, tmp_path):
    model = make_model(norm="pre", activation="swish", encoder_layers=11, decoder_layers=1)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert (len(loaded.encoder.layers), len(loaded.decoder.layers)) == (11, 1)
    assert_allclose(loaded((source, target)), model((source, target)))


def test_a_loss_that_takes_another_id_for_padding_is_refused(make_model, uneven_batch):
    model = make_model(special_ids={"pad": 19})
    model.compile("adam", kt.LabelSmoothedCrossentropy())
    with pytest.raises(kt.InputError, match="pad_id=19"):
        model.fit(*uneven_batch, verbose=0)


def test_a_layer_of_a_stack_can_be_found_and_frozen(model):
    names, before = list(model.named_weights()), len(model.trainable_weights)
    model.get_layer("encoder_1").trainable = False
    assert before - len(model.trainable_weights) == len(model.encoder.layers[1].weights) == 16
    assert (model.get_layer("embedding"), list(model.named_weights())) == (model.embedding, names)


def test_a_subclass_of_the_loss_gets_a_tensor(model, uneven_batch):
    class WithZLoss(kt.LabelSmoothedCrossentropy):
        def __call__(self, labels, logits, sample_weight=None):
            z = keras.ops.logsumexp(logits, axis=-1)
            return super().__call__(labels, logits, sample_weight) + keras.ops.mean(z**2)

    model.compile("sgd", WithZLoss())
    expected = WithZLoss()(uneven_batch[1], model(uneven_batch[0]))
    assert_allclose(model.fit(*uneven_batch, verbose=0).history["loss"], [expected], rtol=1e-4)


def test_the_weights_that_a_subclass_keeps_in_a_list_have_names(model):
    class Adapted(kt.Transformer):
        def build(self, inputs_shape=None):
            super().build()
            self.adapters = [keras.layers.Dense(16)]
            self.adapters[0].build((None, 16))

    adapted = Adapted(model.config)
    assert len(adapted.named_weights()) == len(adapted.weights) == len(model.weights) + 2


@pytest.mark.parametrize(("depth", "layer"), [(1, 0), (2, 1), (3, 1), (6, 4)])
def test_tags_follow_the_first_decoder_layer_only_where_there_is_no_other(make_model, depth, layer):
    assert make_model(decoder_layers=depth).config.alignment_layer == layer
