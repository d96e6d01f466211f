"""Which of a file's named columns hold the source and the target."""

import re
from collections.abc import Sequence

from keras_transformer.config.settings import DataSettings

ADVICE = "Set data.source_column and data.target_column."


def find_columns(names: Sequence[str], settings: DataSettings) -> tuple[int, int] | None:
    """By the settings, or else by the languages, or else as source and target. Case is ignored."""
    folded = [name.strip().casefold() for name in names]
    for language in (settings.source.casefold(), settings.target.casefold()):
        if (
            language not in folded and settings.source_column is settings.target_column is None
        ):  # en is also en-US.
            folded = [
                language if re.fullmatch(rf"{re.escape(language)}[-_][a-z]{{2}}", name) else name
                for name in folded
            ]
    defaults = [(settings.source, settings.target), ("source", "target"), ("src", "tgt")]
    for source, target in defaults:
        wanted = str(settings.source_column or source), str(settings.target_column or target)
        if all(folded.count(name.casefold()) == 1 for name in wanted):
            return folded.index(wanted[0].casefold()), folded.index(wanted[1].casefold())
    return None
