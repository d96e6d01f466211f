"""Extends a pretrained vocabulary with new pieces, and with spellings for letters it lacks."""

import itertools
import struct
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from google.protobuf.wrappers_pb2 import BytesValue, StringValue
from more_itertools import chunked
from sentencepiece import SentencePieceProcessor

from keras_transformer.text.spelling import GAP, is_whole_word, learn_spellings
from keras_transformer.text.tokenizer import FORMAT_VERSION, SideTokenizer, Tokenizer
from keras_transformer.text.word_lists import WORD, common_words

# How often a piece must occur to be added. Sources need more, because a source word with an unknown
# piece is copied to the output, which is right for a rare foreign name.
MIN_IN_SOURCES = 50
MIN_IN_TARGETS = 3
# Spellings are learned from this many words of a language's word list, and this many in upper case.
LISTED_WORDS, LISTED_IN_CAPITALS = 200_000, 20_000
CORPUS_WORDS = 20_000  # And from this many of a corpus's commonest words with a missing letter.
# A missing letter in a larger share of a language's words needs its own piece, not a spelling.
MAX_SPELLED_SHARE = 0.01
_BATCH = 1024
_NORMAL, _USER_DEFINED, _UNUSED = 1, 4, 5  # Types of piece, in sentencepiece_model.proto.


def with_spellings(tokenizer: Tokenizer, language: str, added: Collection[str] = ()) -> Tokenizer:
    """Learns to restore the language's rare letters that the vocabulary lacks: see spelling.py.

    `added` are letters that joined the vocabulary after pretraining. The model may still write the
    unknown piece for those.
    """
    if tokenizer.table is None:
        return tokenizer
    listed = common_words(language, LISTED_WORDS)
    shares: Counter[str] = Counter()
    unknown = _unknown_characters(tokenizer.target, set("".join(listed)))
    for word, frequency in listed.items():
        shares.update(dict.fromkeys(unknown.intersection(word), frequency))
    capitalized = {word.capitalize(): frequency for word, frequency in listed.items()}
    capitals = {word.upper(): listed[word] for word in itertools.islice(listed, LISTED_IN_CAPITALS)}
    common = {letter for letter in unknown if shares[letter] > MAX_SPELLED_SHARE}
    words = {
        w: f for w, f in (capitals | capitalized | listed).items() if common.isdisjoint(w.lower())
    }
    missing = _missing_letters(tokenizer.target, "".join(words), added)
    if not (spellings := learn_spellings(words, missing)):
        return tokenizer
    # Sets `trainer_spec.unk_surface`. The default has spaces around it, which would split the word.
    surface = b"\xe2\x02" + StringValue(value=GAP).SerializeToString()[1:]
    target = tokenizer.target.proto + b"\x12" + BytesValue(value=surface).SerializeToString()[1:]
    return _updated_tokenizer(tokenizer, tokenizer.source.proto, target, spellings=spellings)


def with_pieces_for(tokenizer: Tokenizer, pairs: Iterable[Sequence[str]]) -> Tokenizer:
    """Adds the pieces that `pairs` need. Existing ids do not change.

    A vocabulary from `Tokenizer.train` has byte fallback, so it is returned as it is.
    """
    if (table := tokenizer.table) is None:
        return tokenizer
    known, letters = set(table.pieces), "".join(table.spellings.values())
    spelled = set(letters + letters.upper())
    in_sources: Counter[str] = Counter()
    in_targets: Counter[str] = Counter()
    characters: Counter[str] = Counter()
    words: Counter[str] = Counter()
    for batch in chunked(pairs, _BATCH):
        sources, targets = zip(*batch, strict=True)
        in_sources.update(_unknown_pieces(tokenizer.source, sources, known))
        in_targets.update(_unknown_pieces(tokenizer.target, targets, known))
        text = unicodedata.normalize("NFC", "\n".join(targets))
        characters.update(text)
        unknown = _unknown_characters(tokenizer.target, set(text))
        words.update(word for word in WORD.findall(text) if not unknown.isdisjoint(word))

    source_pieces = _frequent(in_sources, MIN_IN_SOURCES)
    target_pieces = [
        piece for piece in _frequent(in_targets, MIN_IN_TARGETS) if piece not in spelled
    ]
    folded = [
        c for c in _frequent(characters, MIN_IN_TARGETS) if _is_normalized_away(tokenizer.target, c)
    ]
    # The target side gets all new pieces, in id order, so that it can copy any source.
    added = list(dict.fromkeys([*target_pieces, *source_pieces]))
    new = [piece for piece in (*added, *folded) if piece not in known]
    # Added letters get spellings too, since the model writes the unknown piece until it learns
    # them. These words ship with the vocabulary, so rare ones, which may be private names, are left
    # out.
    listed = words.most_common(CORPUS_WORDS) if table.spellings else ()
    common = {word: count for word, count in listed if count >= MIN_IN_TARGETS}
    own = learn_spellings(common, _missing_letters(tokenizer.target, "".join(common)))
    # For a whole word, the corpus's spelling overrides the word list's.
    whole = {key: value for key, value in own.items() if is_whole_word(key)}
    symbols = [p for p in added if p not in known and unicodedata.category(p[0])[0] in "PS"]
    return _updated_tokenizer(
        tokenizer,
        append_pieces(tokenizer.source.proto, source_pieces),
        append_pieces(tokenizer.target.proto, [*added, *folded], unfolded=folded),
        pieces=[*table.pieces, *new],
        spellings=own | table.spellings | whole,
        added_symbols=[*table.added_symbols, *(piece for piece in symbols if len(piece) == 1)],
    )


def append_pieces(proto: bytes, pieces: Iterable[str], unfolded: Collection[str] = ()) -> bytes:
    """Adds pieces to a SentencePiece model, without changing how it splits known text.

    All new pieces can be decoded, but only single characters are used in encoding. Characters in
    `unfolded` are no longer normalized.
    """
    model = SentencePieceProcessor(model_proto=proto)
    numbers = list(range(len(model)))
    present, lowest = set(model.id_to_piece(numbers)), min(model.get_score(numbers))

    def kind(piece: str) -> int:
        return _USER_DEFINED if piece in unfolded else _NORMAL if len(piece) == 1 else _UNUSED

    # SentencePiece's own protobuf classes need a later protobuf than TFX allows. Serialized
    # messages merge by concatenation, and a wrapper writes field 1: `pieces`, and its `piece`.
    added = (
        StringValue(value=piece).SerializeToString()
        + struct.pack("<BfBB", 0x15, lowest, 0x18, kind(piece))
        for piece in pieces
        if piece not in present
    )
    return proto + b"".join(BytesValue(value=each).SerializeToString() for each in added)


def _updated_tokenizer(
    tokenizer: Tokenizer, source: bytes, target: bytes, **changes: object
) -> Tokenizer:
    assert tokenizer.table is not None
    table = tokenizer.table.model_copy(update=changes)
    # An unchanged table keeps its bytes, whose hash names checkpoints.
    if table != tokenizer.table:
        table.format_version = FORMAT_VERSION
    return Tokenizer(source, target, table)


def _unknown_characters(side: SideTokenizer, characters: Collection[str]) -> set[str]:
    encoded = zip(characters, side.encode(list(characters)), strict=True)
    return {character for character, ids in encoded if side.special_ids.unknown in ids}


def _missing_letters(side: SideTokenizer, text: str, added: Collection[str] = ()) -> dict[str, str]:
    """Maps each letter that the vocabulary lacks to the form to restore: `œ` and `Œ` to `œ`."""
    letters = set(filter(str.isalpha, text))
    unknown = _unknown_characters(side, letters | set(map(str.lower, letters))) | set(added)
    return {c: c.lower() if c.lower() in unknown else c for c in sorted(letters & unknown)}


def _is_normalized_away(side: SideTokenizer, character: str) -> bool:
    """Whether SentencePiece normalizes the character away, as it turns … into three dots."""
    if character.isascii() or unicodedata.category(character).startswith(("C", "M", "Zl", "Zp")):
        return False
    return character not in "".join(side.processor.encode(f"0{character}0", out_type=str))


def _frequent(counts: Counter[str], least: int) -> list[str]:
    return sorted(piece for piece, count in counts.items() if count >= least)


def _unknown_pieces(side: SideTokenizer, texts: Sequence[str], known: set[str]) -> Iterable[str]:
    """The characters that SentencePiece lacks, and its pieces that have no id in the table."""
    own = set(side.own_pieces)
    for row in side.processor.encode(list(map(str, texts)), out_type=str):
        for piece in row:
            if piece not in own:
                # SentencePiece returns a run of unknown characters as one piece.
                yield from piece
            elif piece not in known:
                yield piece
