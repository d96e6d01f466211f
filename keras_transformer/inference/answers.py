"""Python's part around a signature: a message's parser before it, and the gate's checks after."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from keras_transformer.config.settings import DecodeSettings
from keras_transformer.documents.document import Match, UnwritableTranslationError
from keras_transformer.documents.message import Message, parse_message
from keras_transformer.evaluation.faults import FAULTS, FaultFinder
from keras_transformer.text.row_warnings import UNTRANSLATED, describe_warning

LOST_SYNTAX = "lost_syntax"
# The model refuses a longer row, unless it was exported to take one. Its graph then does without.
_MAX_PARSED_BYTES = DecodeSettings().max_input_bytes


class Translation(NamedTuple):
    text: str
    score: float  # Log-probability over the length penalty, summed over the row's sentences.
    error: str  # Why this row was not translated. Empty if it was.
    warnings: tuple[str, ...] = ()  # Names that `describe` explains.
    match: Match | None = None  # The memory's pair that it came from, or that guided it.

    @property
    def scored_text(self) -> str:
        """The text, or "" if the model failed and returned the source, which must earn no score."""
        return "" if UNTRANSLATED in self.warnings else self.text


# From the rows' places in the call and their texts, to each row's translations, best first.
Ask = Callable[[Sequence[int], list[bytes]], list[list[Translation]]]


def with_syntax_kept(rows: list[bytes], ask: Ask) -> list[list[Translation]]:
    """Asks for each message in the neutral form, and checks the answer by parsing it again."""
    messages = dict(_messages(rows))
    neutral = [messages[n].row.encode() if n in messages else row for n, row in enumerate(rows)]
    answers, failed = ask(range(len(rows)), neutral), []
    for place, message in messages.items():
        if restored := _restored(answers[place], message.restore):
            answers[place] = restored
        else:
            failed.append(place)
    # A server's model may be one that does not know the neutral form, or protects nothing.
    for place, raw in zip(failed, ask(failed, [rows[n] for n in failed]), strict=True):
        source = Translation(rows[place].decode(), 0.0, "", (UNTRANSLATED, LOST_SYNTAX))
        answers[place] = (
            raw if raw[0].error else _restored(raw, messages[place].checked) or [source]
        )
    return answers


def with_faults(source: bytes, answer: Translation, find_faults: FaultFinder) -> Translation:
    text = source.decode(errors="replace")
    if answer.error or UNTRANSLATED in answer.warnings or not any(map(str.isalnum, text)):
        return answer
    faults = find_faults(text, answer.text)
    return answer._replace(warnings=(*answer.warnings, *(f.replace(" ", "_") for f in faults)))


def _messages(rows: Iterable[bytes]) -> Iterable[tuple[int, Message]]:
    for place, row in enumerate(rows):
        try:
            message = len(row) <= _MAX_PARSED_BYTES and parse_message(row.decode())
        except UnicodeDecodeError:  # The model says so.
            continue
        if message:
            yield place, message


def _restored(answers: list[Translation], restore: Callable[[str], str]) -> list[Translation]:
    """Empty if any of them cannot be."""
    try:
        return [] if answers[0].error else [a._replace(text=restore(a.text)) for a in answers]
    except UnwritableTranslationError:
        return []


def describe(warning: str) -> str:
    """A row's warning as a sentence, whether it is the graph's or one of these."""
    if warning == LOST_SYNTAX:
        return "its placeholders could not be kept"
    fault = warning.replace("_", " ")
    return f"check this translation: {fault}" if is_fault(warning) else describe_warning(warning)


def is_fault(warning: str) -> bool:
    return warning.replace("_", " ") in FAULTS
