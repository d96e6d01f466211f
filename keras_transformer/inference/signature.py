"""The model's signatures as Python methods, shared by the engines and the client."""

import contextlib
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from keras_transformer.documents.document import Match
from keras_transformer.documents.message import without_accelerators
from keras_transformer.errors import InputError
from keras_transformer.evaluation.faults import FaultFinder, TranslationFaults
from keras_transformer.inference.answers import Ask, with_faults, with_syntax_kept
from keras_transformer.inference.answers import Translation as Translation
from keras_transformer.inference.matches import find_matches, was_misled
from keras_transformer.inference.term_index import TermIndex
from keras_transformer.text.user_text import checked_texts

if TYPE_CHECKING:
    from keras_transformer.memory.lookup import Memory

# Increase this when the same weights and settings start to translate differently. A run then
# exports the served model again, and regenerates its synthetic pairs.
GRAPH_VERSION = 3
MODEL_NAME = "translator"
DEFAULT_SIGNATURE = "serving_default"
MIN_TEMPERATURE, MAX_TEMPERATURE = 0.01, 100
# No export accepts a longer row, so further bytes need not be read or sent.
MAX_ROW_BYTES = 1_000_000
MAX_MATCH_CHARACTERS = 1000  # The graph reads no more of either side.
# Rows per call in bulk translation. The graph sorts them, so more rows mean less padding.
BATCH_ROWS = 1024
# The embedded server's limit on one request. deploy/batching.config has the same.
MAX_REQUEST_ROWS = 256
MAX_QUEUED_ROWS = 8 * MAX_REQUEST_ROWS

Texts: TypeAlias = Sequence[str] | Sequence[bytes]
# The tensors of a request or a response, by name, each with a row per text.
Columns: TypeAlias = Mapping[str, Any]


class Alignment(NamedTuple):
    text: str  # The translation.
    source_tokens: list[str]
    target_tokens: list[str]
    attention: list[list[float]]  # A row for each target token, which sums to 1.
    error: str
    warnings: tuple[str, ...] = ()


class Signatures:
    """The signatures as methods. Each gives one result for each text.

    A row that could not be translated says why in `error`.
    """

    # An engine knows these of its model. A server does not say them.
    protects_spans = True
    find_faults: FaultFinder = TranslationFaults()

    def translate(
        self,
        texts: Texts,
        beam_size: int | None = None,
        *,
        glossary: Mapping[str, str] | None = None,
        memory: "Memory | None" = None,
        contexts: Sequence[str | None] | None = None,
    ) -> list[Translation]:
        """The best translation of each text.

        Args:
            texts: Strings, or UTF-8 bytes.
            beam_size: In place of the model's own. 1 is greedy.
            glossary: Source terms, each with the target term that it must become. They win over the
                model's own, and go with its own beam size.
            memory: An exact match in it is returned as approved, and a near one guides the search.
                It does not go with `beam_size`.
            contexts: For the memory, what sets each text apart, such as its `msgctxt`.
        """
        rows = _encode(texts, "translate")
        if (glossary or memory) and beam_size is not None:
            raise InputError(f"Pass beam_size or {'memory' if memory else 'glossary'}, not both.")
        index = TermIndex(glossary) if glossary else None
        size = None if beam_size is None else _checked_integer(beam_size, "beam_size")

        def ask(_: Sequence[int], text: list[bytes]) -> list[list[Translation]]:
            if index:
                return _singly(
                    self._rows("glossary", text=text, terms=list(map(index.lines, text)))
                )
            if size is None:
                return _singly(self._rows(DEFAULT_SIGNATURE, text=text))
            return _singly(self._rows("beam", text=text, beam_size=[size] * len(text)))

        if memory is None:
            if contexts is not None:
                raise InputError("contexts is only for a memory.")
            return [best for (best,) in self._answers(rows, ask)]
        self._require_signature("memory")
        return self._follow(rows, find_matches(rows, memory, contexts, index), index, ask)

    def _follow(
        self, rows: list[bytes], matches: list[Match | None], index: TermIndex | None, alone: Ask
    ) -> list[Translation]:
        near = {n: match for n, match in enumerate(matches) if match and not match.approved}
        pairs = [without_accelerators(match.source, match.target) for match in near.values()]

        def guided(places: Sequence[int], text: list[bytes]) -> list[list[Translation]]:
            terms = [index.lines(row) if index else b"" for row in text]
            sides = {
                name: [pairs[n][side][:MAX_MATCH_CHARACTERS].encode() for n in places]
                for side, name in enumerate(("match_source", "match_translation"))
            }
            return _singly(self._rows("memory", text=text, terms=terms, **sides))

        def best(places: Sequence[int], ask: Ask) -> dict[int, Translation]:
            answers = self._answers([rows[n] for n in places], ask)
            return {n: each[0] for n, each in zip(places, answers, strict=True)}

        found = {
            n: Translation(m.approved, 0.0, "") for n, m in enumerate(matches) if m and m.approved
        }
        found |= {
            n: t for n, t in best([*near], guided).items() if not was_misled(rows[n], near[n], t)
        }
        found = {n: row._replace(match=matches[n]) for n, row in found.items()}
        found |= best([n for n in range(len(rows)) if n not in found], alone)
        return [found[n] for n in range(len(rows))]

    def n_best(self, texts: Texts, n: int) -> list[list[Translation]]:
        """Several translations of each text, best first. A row with an error has one entry.

        Args:
            texts: Strings, or UTF-8 bytes.
            n: How many, up to 256.
        """
        encoded, n = _encode(texts, "n_best"), _checked_integer(n, "n")

        def ask(_: Sequence[int], rows: list[bytes]) -> list[list[Translation]]:
            return [
                [
                    Translation(text.decode(), float(score), *_error_and_warnings(row))
                    for text, score in zip(row["translation"], row["score"], strict=True)
                ][: 1 if row["error"] else n]
                for row in self._rows("n_best", text=rows, n=[n] * len(rows))
            ]

        return self._answers(encoded, ask)

    def sample(
        self, texts: Texts, seeds: Sequence[int], temperature: float = 1.0
    ) -> list[Translation]:
        """A translation of each text, drawn at random.

        Args:
            texts: Strings, or UTF-8 bytes.
            seeds: One for each text. The same text and seed give the same sample.
            temperature: Lower keeps samples closer to the likeliest words.
        """
        encoded = _encode(texts, "sample")
        if not isinstance(seeds, Iterable):
            raise InputError("seeds must be a list, with an integer for each text.")
        seeds = [_checked_integer(seed, "A seed", bits=64) for seed in seeds]
        try:
            temperature = float(temperature)
        except (TypeError, ValueError):
            raise InputError(f"temperature must be a number, not {temperature!r:.80}.") from None
        if len(seeds) != len(encoded):
            raise InputError("seeds needs one value for each text.")

        def ask(places: Sequence[int], text: list[bytes]) -> list[list[Translation]]:
            own, temperatures = [seeds[n] for n in places], [temperature] * len(text)
            return _singly(self._rows("sample", text=text, seed=own, temperature=temperatures))

        return [drawn for (drawn,) in self._answers(encoded, ask)]

    def score(self, texts: Texts, translations: Texts) -> list[Translation]:
        """The model's score of given translations.

        Args:
            texts: Strings, or UTF-8 bytes.
            translations: One for each text.
        """
        given = _encode(translations, "score")
        rows = self._rows("score", text=_encode(texts, "score"), translation=given)
        return [
            Translation(text.decode(errors="replace"), float(row["score"]), row["error"].decode())
            for text, row in zip(given, rows, strict=True)
        ]

    def align(self, texts: Texts) -> list[Alignment]:
        """Each text's translation, with where the model looked for each of its tokens.

        Args:
            texts: Strings, or UTF-8 bytes.
        """
        return [_alignment(row) for row in self._rows("align", text=_encode(texts, "align"))]

    def _answers(self, rows: list[bytes], ask: Ask) -> list[list[Translation]]:
        found = with_syntax_kept(rows, ask) if self.protects_spans else ask(range(len(rows)), rows)
        return [
            [with_faults(row, each, self.find_faults) for each in answers]
            for row, answers in zip(rows, found, strict=True)
        ]

    def _require_signature(self, signature: str) -> None:
        """Before any work, where that is known. A server says so once it is asked."""

    def _predict(self, signature: str, inputs: Columns) -> list[Columns]:
        """Runs a signature. The outputs may come in several consecutive parts."""
        raise NotImplementedError

    def _rows(self, signature: str, **inputs: Sequence[Any]) -> list[dict[str, Any]]:
        if len(set(map(len, inputs.values()))) > 1:
            raise InputError(f"Each of {', '.join(inputs)} needs one value for each text.")
        return [
            dict(zip(outputs, values, strict=True))
            for outputs in (self._predict(signature, inputs) if inputs["text"] else [])
            for values in zip(*outputs.values(), strict=True)
        ]


def _checked_integer(value: Any, name: str, bits: int = 32) -> int:
    """Checks only that a tensor can hold the value. The model reports a bad range for each row."""
    with contextlib.suppress(TypeError):
        if -(2 ** (bits - 1)) <= (number := operator.index(value)) < 2 ** (bits - 1):
            return number
    raise InputError(f"{name} must be a {bits}-bit integer, not {value!r:.80}.")


def _encode(texts: Texts, method: str) -> list[bytes]:
    texts = checked_texts(texts, method, str | bytes)
    # A lone surrogate becomes invalid UTF-8, which the model reports in that row's error.
    raw = (t if isinstance(t, bytes) else str.encode(t, errors="surrogatepass") for t in texts)
    return [text[: MAX_ROW_BYTES + 1] for text in raw]


def _singly(rows: list[dict[str, Any]]) -> list[list[Translation]]:
    """For a signature that gives one translation of each row."""
    return [
        [Translation(row["translation"].decode(), float(row["score"]), *_error_and_warnings(row))]
        for row in rows
    ]


def _error_and_warnings(row: dict[str, Any]) -> tuple[str, tuple[str, ...]]:
    """The error and the warnings. An export before format 3 gives no warnings."""
    names = row.get("warnings", b"").decode()
    return row["error"].decode(), tuple(filter(None, names.split(",")))


def _alignment(row: dict[str, Any]) -> Alignment:
    source, target = (
        [token.decode() for token in row[side] if token]
        for side in ("source_tokens", "target_tokens")
    )
    attention = row["attention"][: len(target), : len(source)].tolist()
    return Alignment(
        row["translation"].decode(), source, target, attention, *_error_and_warnings(row)
    )
