"""Run by test_format_1.py on the code of the released commit. Stores all that its users could.

It imports that commit's own `processes`, so each command is forked with its imports done.
"""

import json
import sys
from pathlib import Path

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


def as_toml(value):
    if not isinstance(value, dict):
        assert value is not None
        return json.dumps(value)
    return "{" + ", ".join(f"{key} = {as_toml(each)}" for key, each in value.items()) + "}"


def store_config():
    from keras_transformer.config.loading import load_config

    values = load_config("demo").model_dump()
    for name, value in UNSET.items():
        table, key = name.split(".")
        values[table][key] = value
    Path("every_key.toml").write_text("".join(f"{k} = {as_toml(v)}\n" for k, v in values.items()))
    Path("every_key.json").write_text(load_config("every_key.toml").model_dump_json())


def store_from_python(sources):
    import keras
    import numpy as np
    from keras_transformer.cli.model_option import load_model

    import keras_transformer as kt

    tokenizer = kt.Tokenizer.train(kt.load_corpus("demo").validation, vocabulary_size=400)
    model = kt.Transformer(kt.TransformerConfig.preset("tiny", vocabulary_size=400, layers=1))
    model.compile(keras.optimizers.Adam(kt.WarmupSchedule(128)), kt.LabelSmoothedCrossentropy(0.2))
    ids = np.array(tokenizer.encode(sources[:1]))
    model.fit((ids, ids), ids, verbose=0)
    model.save("stored.keras")
    tokenizer.save("stored.model")
    np.savez("stored.npz", ids=ids, logits=model((ids, ids)))
    answers = {
        path: load_model(Path(path)).translate(sources) for path in ("runs/demo", "runs/int8")
    }
    Path("translations.json").write_text(json.dumps(answers))


if __name__ == "__main__":
    run, train = "pipeline.run_command:run", "keras_transformer.cli.train:train"
    stop = [("keras_transformer.training.supervisor:Supervisor.on_train_batch_end", 130, terminate)]
    interrupted = Command("--workdir=runs/quick", entry=train, faults=stop)
    Command(entry=run).succeed()
    assert "Interrupted" in interrupted.wait().output
    options = "--model=runs/demo", "--format=ctranslate2", "--quantize=int8", "--output=runs/int8"
    exporting = Command(*options, entry="keras_transformer.cli.export:export")
    Command("--set=decode.length_penalty=1", entry=run).succeed()
    exporting.succeed()
    store_config()
    store_from_python(sys.argv[1:])
