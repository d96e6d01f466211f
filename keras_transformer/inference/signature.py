"""The model's signatures as Python methods, shared by the engines and the client."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from keras_transformer.inference.term_index import TermIndex
from keras_transformer.text.row_warnings import UNTRANSLATED

# Increase this when the same weights and settings start to translate differently. A run then
# exports the served model again, and regenerates its synthetic pairs.
GRAPH_VERSION = 1
MODEL_NAME = "translator"
DEFAULT_SIGNATURE = "serving_default"
MIN_TEMPERATURE, MAX_TEMPERATURE = 0.01, 100
# No export accepts a longer row, so further bytes need not be read or sent.
MAX_ROW_BYTES = 1_000_000
# Rows per call in bulk translation. The graph sorts them, so more rows mean less padding.
BATCH_ROWS = 1024
# The embedded server's limit on one request. deploy/batching.config has the same.
MAX_REQUEST_ROWS = 256
MAX_QUEUED_ROWS = 8 * MAX_REQUEST_ROWS

Texts: TypeAlias = Sequence[str] | Sequence[bytes]
# The tensors of a request or a response, by name, each with a row per text.
Columns: TypeAlias = Mapping[str, Any]


class Translation(NamedTuple):
    text: str
    score: float  # Log-probability over the length penalty, summed over the row's sentences.
    error: str  # Why this row was not translated. Empty if it was.
    warnings: tuple[str, ...] = ()  # Names from `row_warnings`.

    @property
    def scored_text(self) -> str:
        """The text, or "" if the model failed and returned the source, which must earn no score."""
        return "" if UNTRANSLATED in self.warnings else self.text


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

    def translate(
        self,
        texts: Texts,
        beam_size: int | None = None,
        *,
        glossary: Mapping[str, str] | None = None,
    ) -> list[Translation]:
        """The best translation of each text.

        Args:
            texts: Strings, or UTF-8 bytes.
            beam_size: In place of the model's own. 1 is greedy.
            glossary: Source terms, each with the target term that it must become. They win over the
                model's own, and go with its own beam size.
        """
        if glossary:
            if beam_size is not None:
                raise ValueError("Pass beam_size or glossary, not both.")
            rows = _encode(texts)
            terms = list(map(TermIndex(glossary).lines, rows))
            return _translations(self._rows("glossary", text=rows, terms=terms))
        if beam_size is None:
            return _translations(self._rows(DEFAULT_SIGNATURE, text=_encode(texts)))
        sizes = [beam_size] * len(texts)
        return _translations(self._rows("beam", text=_encode(texts), beam_size=sizes))

    def n_best(self, texts: Texts, n: int) -> list[list[Translation]]:
        """Several translations of each text, best first. A row with an error has one entry.

        Args:
            texts: Strings, or UTF-8 bytes.
            n: How many, up to 256.
        """
        return [
            [
                Translation(text.decode(), float(score), *_error_and_warnings(row))
                for text, score in zip(row["translation"], row["score"], strict=True)
            ][: 1 if row["error"] else n]
            for row in self._rows("n_best", text=_encode(texts), n=[n] * len(texts))
        ]

    def sample(
        self, texts: Texts, seeds: Sequence[int], temperature: float = 1.0
    ) -> list[Translation]:
        """A translation of each text, drawn at random.

        Args:
            texts: Strings, or UTF-8 bytes.
            seeds: One for each text. The same text and seed give the same sample.
            temperature: Lower keeps samples closer to the likeliest words.
        """
        temperatures = [float(temperature)] * len(texts)
        rows = self._rows("sample", text=_encode(texts), seed=seeds, temperature=temperatures)
        return _translations(rows)

    def score(self, texts: Texts, translations: Texts) -> list[Translation]:
        """The model's score of given translations.

        Args:
            texts: Strings, or UTF-8 bytes.
            translations: One for each text.
        """
        given = _encode(translations)
        rows = self._rows("score", text=_encode(texts), translation=given)
        return [
            Translation(text.decode(errors="replace"), float(row["score"]), row["error"].decode())
            for text, row in zip(given, rows, strict=True)
        ]

    def align(self, texts: Texts) -> list[Alignment]:
        """Each text's translation, with where the model looked for each of its tokens.

        Args:
            texts: Strings, or UTF-8 bytes.
        """
        return [_alignment(row) for row in self._rows("align", text=_encode(texts))]

    def _predict(self, signature: str, inputs: Columns) -> list[Columns]:
        """Runs a signature. The outputs may come in several consecutive parts."""
        raise NotImplementedError

    def _rows(self, signature: str, **inputs: Sequence[Any]) -> list[dict[str, Any]]:
        if len(set(map(len, inputs.values()))) > 1:
            raise ValueError(f"Each of {', '.join(inputs)} needs one value for each text.")
        return [
            dict(zip(outputs, values, strict=True))
            for outputs in (self._predict(signature, inputs) if inputs["text"] else [])
            for values in zip(*outputs.values(), strict=True)
        ]


def _encode(texts: Texts) -> list[bytes]:
    if isinstance(texts, str | bytes):
        raise TypeError("Pass a list of strings, not one string.")
    # A lone surrogate becomes invalid UTF-8, which the model reports in that row's error.
    raw = (t if isinstance(t, bytes) else str.encode(t, errors="surrogatepass") for t in texts)
    return [text[: MAX_ROW_BYTES + 1] for text in raw]


def _translations(rows: list[dict[str, Any]]) -> list[Translation]:
    return [
        Translation(row["translation"].decode(), float(row["score"]), *_error_and_warnings(row))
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
