"""Run by test_released_formats.py on the code of a release. Stores all that its users could.

It imports that commit's own `processes`, so each command is forked with its imports done.
"""

import json
import shutil
import sys
from pathlib import Path
from pkgutil import resolve_name

from processes import Command, terminate

# For the keys that have no value by default.
UNSET = {
    "data.dir": "/corpus",
    "data.source_column": "English",
    "data.target_column": 2,
    "data.header": True,
    "data.delimiter": ";",
    "data.quoted": True,
    "model.d_k": 8,
    "model.d_v": 8,
    "train.init_from": "/model",
    "train.clip_norm": 1.0,
    "decode.max_sentence_tokens": 50,
    "decode.source_language": "en",
    "decode.glossary": {"dog": "Hund"},
    "gate.sets": {"news": {"path": "/news", "min_bleu": 1.0, "min_f1": 0.0}},
    "pipeline.component_beam_options": {"Tokenize": ["--direct_num_workers=2"]},
}

UNSET_SINCE_FORMAT_2 = {
    "model.encoder_layers": 2,
    "model.decoder_layers": 1,
    "back_translation.text": "/text",
    "back_translation.model": "/reverse",
    "back_translation.reverse_steps": 5,
    "back_translation.weight": 1.0,
    "distillation.teacher": "/teacher",
    "distillation.beam_size": 2,
    "distillation.weight": 1.0,
    "export.ctranslate2": "int8",
    "gate.metric": "chrf",
    "gate.tokenizer": "intl",
}
# Where each format's release has what this script needs.
NAMES = {
    "1": {
        "run": "pipeline.run_command:run",
        "load_config": "keras_transformer.config.loading:load_config",
        "load_model": "keras_transformer.cli.model_option:load_model",
        "after_step": "keras_transformer.training.supervisor:Supervisor.on_train_batch_end",
    },
    "2": {
        "run": "pipeline.local_runner:run",
        "load_config": "keras_transformer.job:load_config",
        "load_model": "keras_transformer.cli.options:load_quietly",
        "after_step": "keras_transformer.training.checkpointer:Checkpointer.on_train_batch_end",
    },
}


def as_toml(value):
    if not isinstance(value, dict):
        assert value is not None
        return json.dumps(value)
    return "{" + ", ".join(f"{key} = {as_toml(each)}" for key, each in value.items()) + "}"


def store_config(load_config, unset):
    values = load_config("demo").model_dump()
    for name, value in unset.items():
        table, key = name.split(".")
        values[table][key] = value
    Path("every_key.toml").write_text("".join(f"{k} = {as_toml(v)}\n" for k, v in values.items()))
    Path("every_key.json").write_text(load_config("every_key.toml").model_dump_json())


def store_from_python(load_model, sources):
    import keras
    import numpy as np

    import keras_transformer as kt

    tokenizer = kt.Tokenizer.train(kt.load_corpus("demo").validation, vocabulary_size=400)
    model = kt.Transformer(kt.TransformerConfig.preset("tiny", vocabulary_size=400, layers=1))
    model.compile(keras.optimizers.Adam(kt.WarmupSchedule(128)), kt.LabelSmoothedCrossentropy(0.2))
    ids = np.array(tokenizer.encode(sources[:1]))
    model.fit((ids, ids), ids, verbose=0)
    model.save("stored.keras")
    tokenizer.save("stored.model")
    np.savez("stored.npz", ids=ids, logits=model((ids, ids)))
    x, mask = keras.Input((None, 8)), keras.Input((1, None), dtype="bool")
    memory = kt.layers.EncoderLayer(2, 12)(x, visible=mask)
    memory = kt.layers.MultiHeadAttention(2)(memory, memory, visible=mask)
    functional = keras.Model(
        [x, mask], kt.layers.DecoderLayer(2, 12)(x, memory, memory_visible=mask)
    )
    functional.save("functional.keras")
    x, mask = np.random.default_rng(0).normal(size=(1, 3, 8)), np.array([[[True, False, True]]])
    np.savez("functional.npz", x=x, mask=mask, output=functional([x, mask]))
    answers = {
        path: load_model(Path(path)).translate(sources) for path in ("runs/demo", "runs/int8")
    }
    Path("translations.json").write_text(json.dumps(answers))


def store_a_rollback_and_an_import():
    """A canary of other weights is promoted and withdrawn. Format 1 had no canary or import."""
    shutil.copytree("runs/demo", "runs/rolled_back")
    changes = "--set=train.max_steps=150", "--set=release.canary=true"
    Command("run", "--workdir=runs/rolled_back", *changes).succeed()
    Command("export", "--model=runs/demo", "--format=huggingface", "--output=marian").succeed()
    importing = Command("import", "marian", "--source=en", "--target=de", "--output=runs/imported")
    for command in ("promote", "rollback"):
        Command(command, "--model=runs/rolled_back").succeed()
    importing.succeed()


if __name__ == "__main__":
    format_version, *sources = sys.argv[1:]
    names, train = NAMES[format_version], "keras_transformer.cli.train:train"
    stop = [(names["after_step"], 130, terminate)]
    interrupted = Command("--workdir=runs/quick", entry=train, faults=stop)
    Command(entry=names["run"]).succeed()
    assert "Interrupted" in interrupted.wait().output
    options = "--model=runs/demo", "--format=ctranslate2", "--quantize=int8", "--output=runs/int8"
    exporting = Command(*options, entry="keras_transformer.cli.export:export")
    Command("--set=decode.length_penalty=1", entry=names["run"]).succeed()
    exporting.succeed()
    if format_version != "1":
        UNSET |= UNSET_SINCE_FORMAT_2
        store_a_rollback_and_an_import()
    store_config(resolve_name(names["load_config"]), UNSET)
    store_from_python(resolve_name(names["load_model"]), sources)
