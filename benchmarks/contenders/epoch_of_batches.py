"""Makes one epoch of training batches from a folder of token ids, as the Trainer does."""

import sys
from pathlib import Path

from keras_transformer.cli.screen import silenced


def main(tokens: Path) -> None:
    with silenced():
        from keras_transformer.config.settings import TrainSettings
        from keras_transformer.data import records
        from keras_transformer.data.dataset import training_stream
        from keras_transformer.data.mixing import Mixture
        from keras_transformer.storage.workdir import VOCABULARY_FILE
        from keras_transformer.text.tokenizer import Tokenizer

        tokenizer = Tokenizer.load(tokens / VOCABULARY_FILE)
        stream = training_stream(
            Mixture(records.parts(tokens, "train"), {}), tokenizer, TrainSettings()
        )
        for _ in stream.from_step(0):
            if len(stream.epoch_starts) > 1:
                break
    print(f"An epoch has {stream.epoch_starts[1]:,} batches.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
