"""Each row's match in a memory, as far as the glossary allows it, and whether it misled."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from keras_transformer.documents.document import Match
from keras_transformer.documents.message import without_accelerators
from keras_transformer.errors import InputError
from keras_transformer.inference.answers import LOST_SYNTAX, Translation
from keras_transformer.inference.term_index import TermIndex
from keras_transformer.memory.segment import Segment
from keras_transformer.text.row_warnings import CUT_SHORT, OMISSION

if TYPE_CHECKING:  # A client that has no memory need not load the corpus readers.
    from keras_transformer.memory.lookup import Memory


def find_matches(
    rows: Sequence[bytes],
    memory: "Memory",
    contexts: Sequence[str | None] | None,
    terms: TermIndex | None,
) -> list[Match | None]:
    if not hasattr(memory, "refresh"):
        raise InputError('memory must be a Memory, as in Memory(path, source="en", target="de").')
    if contexts is not None and (isinstance(contexts, str) or len(contexts) != len(rows)):
        raise InputError("contexts needs one value for each text.")
    memory.refresh()

    def find(row: bytes, context: str | None) -> Match | None:
        try:
            match = memory.find(row.decode(), context)
        except UnicodeDecodeError:  # The model says so.
            return None
        lines = terms.lines(row).decode().splitlines() if terms else []
        wanted = (line.partition("\t")[2].casefold() for line in lines)
        if match and match.approved and not all(t in match.approved.casefold() for t in wanted):
            return match._replace(similarity=99, approved="")
        return match

    return list(map(find, rows, contexts or [None] * len(rows)))


def was_misled(row: bytes, match: Match, answer: Translation) -> bool:
    """Whether today's source adds or drops words, and its translation does not.

    So a match that lacks a "not", or has one too many, cannot come back as it is.
    """
    if answer.error or {OMISSION, CUT_SHORT, LOST_SYNTAX} & {*answer.warnings}:
        return True
    text, output = map(_words, without_accelerators(row.decode(), answer.text))
    source, target = map(_words, without_accelerators(match.source, match.target))
    return _adds_alone(text, source, output, target) or _adds_alone(source, text, target, output)


def _adds_alone(one: set[str], other: set[str], ours: set[str], theirs: set[str]) -> bool:
    """Whether `one` has words beyond `other`'s, and its translation has none beyond the other's."""
    return len(ours) <= len(theirs) if one > other else bool(one - other) and ours <= theirs


def _words(text: str) -> set[str]:
    return set(filter(str.isalnum, Segment(text).words))
