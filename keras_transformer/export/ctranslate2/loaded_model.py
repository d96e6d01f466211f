"""Translates with a CTranslate2 export, row for row as a SavedModel does. No TensorFlow."""

from collections.abc import Sequence
from pathlib import Path

import ctranslate2

from keras_transformer.decoding.length_penalty import length_penalty
from keras_transformer.errors import InputError
from keras_transformer.export.description import read_description
from keras_transformer.export.rows import NOT_UTF8, RowLimits
from keras_transformer.text.pieces import VOCABULARY_FILE, load_pieces, unwritable_ids
from serving.signature import Translation

BATCH_TOKENS = 2048


class CTranslate2Model:
    def __init__(self, path: Path) -> None:
        described = read_description(path)
        self._settings = described.decode
        self._limits = RowLimits(described.model, described.decode)
        self._pieces = load_pieces(path / VOCABULARY_FILE)
        self._banned = [[self._pieces.id_to_piece(n)] for n in unwritable_ids(self._pieces)]
        try:
            self._translator = ctranslate2.Translator(str(path))
        except (RuntimeError, ValueError, IndexError) as error:
            raise InputError(f"{path} does not load in CTranslate2: {error}") from None

    def translate(
        self, texts: Sequence[str] | Sequence[bytes], beam_size: int | None = None
    ) -> list[Translation]:
        sources = [self._read(text) for text in texts]
        wanted = [pieces for pieces, _ in sources if pieces]
        translations = iter(self._search(wanted, beam_size or self._settings.beam_size))
        return [
            next(translations) if pieces else Translation("", 0.0, error)
            for pieces, error in sources
        ]

    def _read(self, text: str | bytes) -> tuple[list[str], str]:
        """A row's pieces, or none and the reason."""
        raw = text.encode() if isinstance(text, str) else text
        if len(raw) > self._limits.input_bytes:
            return [], self._limits.too_long
        decoded = raw.decode(errors="replace")
        if decoded.encode() != raw or "\0" in decoded:
            return [], NOT_UTF8
        pieces = self._pieces.encode(decoded.removeprefix("\ufeff").strip(), out_type=str)
        return (pieces, "") if len(pieces) < self._limits.input else ([], self._limits.too_long)

    def _search(self, sources: list[list[str]], beam_size: int) -> list[Translation]:
        # Our lengths count the end token, and CTranslate2's do not.
        limits = [
            min(len(pieces) + 1 + self._settings.max_extra_tokens, self._limits.output) - 1
            for pieces in sources
        ]
        results = self._translator.translate_batch(
            sources,
            max_batch_size=BATCH_TOKENS,
            batch_type="tokens",
            beam_size=beam_size,
            # Its length penalty is another formula, so ours chooses among all that it finds.
            num_hypotheses=beam_size,
            length_penalty=0,
            return_scores=True,
            suppress_sequences=self._banned,
            max_input_length=0,
            max_decoding_length=max(limits, default=1),
        )
        return list(map(self._best, results, limits))

    def _best(self, result: ctranslate2.TranslationResult, limit: int) -> Translation:
        score, pieces = max(
            (total / length_penalty(len(pieces) + 1, self._settings.length_penalty), pieces)
            for total, pieces in zip(result.scores, result.hypotheses, strict=True)
        )
        text = self._pieces.decode(pieces[:limit]).replace("\ufffd", "").strip()
        return Translation(text, score, "")
