"""Multi30k on a GPU, through Keras's JAX backend: BLEU from plain `fit`, and speed beside PyTorch.

Only `prepare` needs TensorFlow, so the files that it writes can be taken to another machine.
"""

import gzip
import json
import time
from pathlib import Path
from typing import Any

import click
import numpy as np
import sacrebleu
import sentencepiece

import keras_transformer as kt
from benchmarks import multi30k
from benchmarks.contenders.protocol import load_batches
from benchmarks.race import SCRATCH, Contender, print_table, race, spread
from keras_transformer.config.architecture import SpecialIds
from keras_transformer.data.batching import BatchStream, token_batches

FOLDER = SCRATCH / "accelerator"
LANGUAGES = "de", "fr"
SPLITS = {"validation": "val", "test": "test_2016_flickr"}
PRECISION = "mixed_bfloat16"
BATCH_TOKENS = 8192
MAX_LENGTH = 32  # Longer pairs are rare, and each further length is a shape for XLA to compile.
AVERAGED_EPOCHS = 10
BLEU_COLUMNS = "languages", "validation BLEU", "test BLEU", "compiling, s", "training, s"
SPEED_COLUMNS = "preset", "thousand tokens a second", "over PyTorch eager", "over PyTorch compiled"


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.option("--data", type=click.Path(exists=True, path_type=Path), required=True, metavar="DIR")
def prepare(data: Path) -> None:
    """Writes each language's vocabulary, an epoch of batches, and the held-out text."""

    def read(split: str, language: str) -> list[tuple[str, str]]:
        files = (data / f"{split}.{side}.gz" for side in ("en", language))
        sources, targets = (gzip.decompress(f.read_bytes()).decode().splitlines() for f in files)
        return list(zip(sources, targets, strict=True))

    FOLDER.mkdir(parents=True, exist_ok=True)
    for language in LANGUAGES:
        text = read("train", language)
        tokenizer = kt.Tokenizer.train(text, multi30k.VOCABULARY_SIZE)
        tokenizer.save(FOLDER / f"{language}.model")
        encoded = filter(None, tokenizer.encode_pairs(text, MAX_LENGTH))
        pairs = [(np.array(s, np.int32), np.array(t, np.int32)) for s, t in encoded]
        rng = np.random.default_rng(0)
        batches = token_batches(pairs, tokenizer.special_ids, BATCH_TOKENS, rng, few_shapes=True)
        arrays = (ids for inputs, labels in batches for ids in (*inputs, labels))
        np.savez_compressed(FOLDER / f"{language}.npz", *arrays)
        held_out = {split: read(name, language) for split, name in SPLITS.items()}
        stored = json.dumps({"banned_ids": tokenizer.unwritable_ids(), **held_out})
        (FOLDER / f"{language}.json").write_text(stored)
        click.echo(f"en-{language}: {len(pairs):,} of {len(text):,} pairs, in {FOLDER}")


@main.command()
@click.option("--language", type=click.Choice(LANGUAGES), default="de", show_default=True)
@click.option("--epochs", type=click.IntRange(2), default=150, show_default=True)
@click.option("--warmup-steps", type=click.IntRange(1), default=1000, show_default=True)
@click.option("--peak-rate", type=float, default=0.003, show_default=True)
@click.option("--test", is_flag=True, help="Also score test 2016. Leave it out while tuning.")
def bleu(language: str, epochs: int, warmup_steps: int, peak_rate: float, test: bool) -> None:
    """Trains `tiny`, then translates and scores. Set KERAS_BACKEND=jax."""
    import jax
    import keras

    if keras.backend.backend() != "jax":
        raise click.UsageError("Set KERAS_BACKEND=jax.")
    keras.utils.set_random_seed(1)
    model = kt.Transformer(_config("tiny"), dtype=PRECISION)
    schedule = kt.WarmupSchedule(model.config.d_model, warmup_steps, peak_rate)
    adam = keras.optimizers.Adam(schedule, beta_2=0.98, epsilon=1e-9)
    model.compile(adam, kt.LabelSmoothedCrossentropy(0.1))
    seconds = _fit(model, language, epochs)

    stored = json.loads((FOLDER / f"{language}.json").read_text())
    scores = dict.fromkeys(SPLITS, "")
    for split in SPLITS if test else ["validation"]:
        sources, references = map(list, zip(*stored[split], strict=True))
        outputs = _translate(model, language, sources, stored["banned_ids"])
        (FOLDER / f"{split}.{language}").write_text("\n".join(outputs) + "\n", "utf-8")
        scores[split] = f"{sacrebleu.corpus_bleu(outputs, [references]).score:.2f}"
    title = f"{jax.devices()[0].device_kind}, JAX {jax.__version__}, Keras {keras.__version__}"
    print_table(title, BLEU_COLUMNS, [(f"en-{language}", *scores.values(), *map(round, seconds))])


@main.command()
@multi30k.preset_option
@multi30k.rounds_option
def speed(preset: str, rounds: int) -> None:
    """Real target tokens a second, beside PyTorch. A round is an epoch of English-German."""
    sizes = _config(preset).model_dump()
    job = {"sizes": sizes, "batches": str(FOLDER / "de.npz"), "precision": PRECISION}
    # JAX would otherwise fall back to the CPU, or take most of the GPU's memory from its peers.
    on_gpu = {"JAX_PLATFORMS": "cuda", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    contenders = {
        "ours on JAX": Contender("ours", job, environment={"KERAS_BACKEND": "jax", **on_gpu}),
        "PyTorch eager": Contender("pytorch", job | {"compiled": False, "device": "cuda"}),
        "PyTorch compiled": Contender("pytorch", job | {"compiled": True, "device": "cuda"}),
    }
    title = f"Training {preset} on a GPU, {rounds} epochs in batches of {BATCH_TOKENS:,} tokens"
    ours, *peers = race(contenders, rounds).values()
    thousands = spread([rate / 1000 for rate in ours.rates], ",.0f")
    ratios = (spread(ours.over(peer), ".2f") for peer in peers)
    print_table(title, SPEED_COLUMNS, [(preset, thousands, *ratios)])


def _config(preset: str) -> "kt.TransformerConfig":
    return kt.TransformerConfig.preset(preset, vocabulary_size=multi30k.VOCABULARY_SIZE)


def _fit(model: "kt.Transformer", language: str, epochs: int) -> tuple[float, float]:
    """Leaves the model with the mean of its last epochs' weights, as in section 6.1.

    Returns the seconds of compiling, and of training.
    """
    import keras

    batches, _ = load_batches(str(FOLDER / f"{language}.npz"))
    ids = SpecialIds()
    # Back to pairs, so that each epoch deals them into new batches.
    pairs = [
        (source[source != ids.pad], target[target != ids.pad])
        for (sources, _), labels in batches
        for source, target in zip(sources, labels, strict=True)
        if target[0] != ids.pad
    ]
    stream = BatchStream(lambda *_: pairs, ids, BATCH_TOKENS, seed=1, few_shapes=True)
    clock, last_weights = [time.perf_counter()], []

    def end_epoch(epoch: int, logs: dict[str, Any]) -> None:
        if epoch >= epochs - AVERAGED_EPOCHS:
            last_weights.append(model.get_weights())
        clock.append(time.perf_counter())

    model.fit(
        stream.from_step(0),
        epochs=epochs,
        steps_per_epoch=len(batches),
        callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=end_epoch)],
        verbose=0,
    )
    model.set_weights([np.mean(each, axis=0) for each in zip(*last_weights, strict=True)])
    # Every epoch has every shape, so the first one does all the compiling.
    first, *later = np.diff(clock)
    compiling = first - np.median(later)
    return float(compiling), float(clock[-1] - clock[0] - compiling)


def _translate(
    model: "kt.Transformer", language: str, texts: list[str], banned_ids: list[int]
) -> list[str]:
    """One batch, so that the search compiles once. The beam is that of the `multi30k` recipe."""
    import keras

    from keras_transformer.decoding.beam_search import BeamSearch

    pieces = sentencepiece.SentencePieceProcessor(str(FOLDER / f"{language}.model"))
    rows = pieces.encode(texts, add_eos=True)
    source = keras.utils.pad_sequences(rows, padding="post", value=pieces.pad_id())
    limits = np.array([len(row) + 50 for row in rows])
    best = BeamSearch(model, 1.0, banned_ids)(source, limits, beam_size=5)
    return list(pieces.decode(np.asarray(best.ids)[:, 0].tolist()))


if __name__ == "__main__":
    main()
