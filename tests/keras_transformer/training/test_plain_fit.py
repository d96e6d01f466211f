"""`model.fit` as in a notebook, with Keras's own optimizers and callbacks."""

import csv

import keras
import numpy as np
import pytest
import sacrebleu

import keras_transformer as kt


def test_bleu_steers_kerass_callbacks(corpus, tokenizer, tmp_path):
    keras.utils.set_random_seed(0)
    sizes = {"layers": 1, "d_model": 32, "d_ff": 32, "dropout": 0.0}
    config = kt.TransformerConfig.preset("tiny", vocabulary_size=tokenizer.vocabulary_size, **sizes)
    model, pairs = kt.Transformer(config), list(corpus.validation)[:20]
    model.compile(keras.optimizers.AdamW(0.01), kt.LabelSmoothedCrossentropy())
    watching = {"monitor": "val_bleu", "mode": "max"}
    callbacks = [
        kt.BleuCallback(pairs, tokenizer, max_extra_tokens=6),
        keras.callbacks.ModelCheckpoint(tmp_path / "best.keras", save_best_only=True, **watching),
        keras.callbacks.EarlyStopping(patience=2, min_delta=101, **watching),
        keras.callbacks.CSVLogger(tmp_path / "log.csv"),
    ]
    dataset = kt.make_dataset(pairs * 20, tokenizer, batch_tokens=400)

    scores = model.fit(dataset, epochs=9, callbacks=callbacks, verbose=0).history["val_bleu"]

    assert len(scores) == 3
    assert scores[0] < scores[-1]
    with (tmp_path / "log.csv").open() as file:
        assert [float(row["val_bleu"]) for row in csv.DictReader(file)] == scores
    best = keras.saving.load_model(tmp_path / "best.keras")
    sources, references = zip(*pairs, strict=True)
    outputs = kt.Translator(best, tokenizer, beam_size=1, max_extra_tokens=6).translate(sources)
    assert sacrebleu.corpus_bleu(outputs, [references]).score == pytest.approx(max(scores))


def test_the_summary_counts_every_weight_once(model):
    lines = []
    model.summary(print_fn=lines.append)
    assert f"Total params: {sum(weight.numpy().size for weight in model.trainable_weights):,}" in (
        "".join(lines)
    )
    assert "decoder (Decoder)" in "".join(lines)


def test_a_model_that_writes_only_spaces_scores_nothing(make_model, tokenizer):
    model = make_model(vocabulary_size=tokenizer.vocabulary_size, layers=1, output_bias=True)
    model.output_bias.assign(100.0 * (np.array(tokenizer.pieces()) == "▁"))
    source, reference = "Anna Lee at ACME Inc has the code", "Anna Lee at ACME Inc hat den Code"
    callback, logs = kt.BleuCallback([(source, reference)], tokenizer, max_extra_tokens=2), {}
    callback.set_model(model)
    callback.on_train_begin()
    callback.on_epoch_end(0, logs)
    assert logs["val_bleu"] == 0 < sacrebleu.sentence_bleu(source, [reference]).score
