"""What an export takes in one row, whatever its format."""

from keras_transformer.config.architecture import Architecture
from keras_transformer.config.settings import DecodeSettings

NOT_UTF8 = "the text is not valid UTF-8"
MAX_PIECE_BYTES = 64


class RowLimits:
    """`input` and `output` are in tokens, the end token included."""

    def __init__(self, model: Architecture, settings: DecodeSettings) -> None:
        self.output = model.position_limit or settings.max_input_tokens + settings.max_extra_tokens
        self.input = min(settings.max_input_tokens, self.output)
        self.input_bytes = self.input * MAX_PIECE_BYTES  # Above this, tokenizing is needless.
        self.too_long = f"the text is longer than {self.input} tokens"
