"""Extends a pretrained model's vocabulary: with spellings for its missing letters, and pieces."""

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

# How often a piece must occur to be added. A source word with an unknown piece is copied, which
# is right for a foreign name, so there it takes enough examples to do better than that.
MIN_IN_SOURCES = 50
MIN_IN_TARGETS = 3
# How many of a language's words spellings are learned from, and how many of them in capitals too.
LISTED_WORDS, LISTED_IN_CAPITALS = 200_000, 20_000
CORPUS_WORDS = 20_000  # Of a corpus's words with a missing letter, the commonest.
# A missing letter that is in more of a language's words needs a piece, and not a spelling.
MAX_SPELLED_SHARE = 0.01
_BATCH = 1024
_NORMAL, _USER_DEFINED, _UNUSED = 1, 4, 5  # Types of piece, in sentencepiece_model.proto.


def with_spellings(tokenizer: Tokenizer, language: str, added: Collection[str] = ()) -> Tokenizer:
    """Lets the model write a gap for each rare letter of the language that it has no piece for.

    Also for the letters that were `added` to its vocabulary after it had learned to.
    """
    if tokenizer.table is None:
        return tokenizer
    listed = common_words(language, LISTED_WORDS)
    shares: Counter[str] = Counter()
    lacked = _lacked(tokenizer.target, set("".join(listed)))
    for word, frequency in listed.items():
        shares.update(dict.fromkeys(lacked.intersection(word), frequency))
    capitalized = {word.capitalize(): frequency for word, frequency in listed.items()}
    capitals = {word.upper(): listed[word] for word in itertools.islice(listed, LISTED_IN_CAPITALS)}
    common = {letter for letter in lacked if shares[letter] > MAX_SPELLED_SHARE}
    words = {
        w: f for w, f in (capitals | capitalized | listed).items() if common.isdisjoint(w.lower())
    }
    missing = _restored_forms(tokenizer.target, "".join(words), added)
    if not (spellings := learn_spellings(words, missing)):
        return tokenizer
    # `trainer_spec.unk_surface`. The default has spaces around it, which would cut the word.
    surface = b"\xe2\x02" + StringValue(value=GAP).SerializeToString()[1:]
    target = tokenizer.target.proto + b"\x12" + BytesValue(value=surface).SerializeToString()[1:]
    return _changed(tokenizer, tokenizer.source.proto, target, spellings=spellings)


def with_pieces_for(tokenizer: Tokenizer, pairs: Iterable[Sequence[str]]) -> Tokenizer:
    """Every id keeps its piece. A vocabulary that was learned here lacks none, and is returned."""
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
        lacked = _lacked(tokenizer.target, set(text))
        words.update(word for word in WORD.findall(text) if not lacked.isdisjoint(word))

    to_read = _frequent(in_sources, MIN_IN_SOURCES)
    to_write = [piece for piece in _frequent(in_targets, MIN_IN_TARGETS) if piece not in spelled]
    folded = [c for c in _frequent(characters, MIN_IN_TARGETS) if _is_folded(tokenizer.target, c)]
    # The target gets them all, in the order of their ids, so that it can copy any source.
    added = list(dict.fromkeys([*to_write, *to_read]))
    new = [piece for piece in (*added, *folded) if piece not in known]
    # Added letters get spellings too: until the model has learned them, it writes a gap.
    # The vocabulary is handed on with these words in it, so a rare name must not be among them.
    listed = words.most_common(CORPUS_WORDS) if table.spellings else ()
    common = {word: count for word, count in listed if count >= MIN_IN_TARGETS}
    own = learn_spellings(common, _restored_forms(tokenizer.target, "".join(common)))
    # Where the corpus has a whole word, it knows better than the language's word list.
    whole = {key: value for key, value in own.items() if is_whole_word(key)}
    symbols = [p for p in added if p not in known and unicodedata.category(p[0])[0] in "PS"]
    return _changed(
        tokenizer,
        append_pieces(tokenizer.source.proto, to_read),
        append_pieces(tokenizer.target.proto, [*added, *folded], unfolded=folded),
        pieces=[*table.pieces, *new],
        spellings=own | table.spellings | whole,
        added_symbols=[*table.added_symbols, *(piece for piece in symbols if len(piece) == 1)],
    )


def append_pieces(proto: bytes, pieces: Iterable[str], unfolded: Collection[str] = ()) -> bytes:
    """A SentencePiece model that can also decode these, and cuts the text that it knew as before.

    It encodes with the new single characters, and never with the longer pieces. It no longer
    normalizes those that are `unfolded`.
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


def _changed(tokenizer: Tokenizer, source: bytes, target: bytes, **changes: object) -> Tokenizer:
    assert tokenizer.table is not None
    table = tokenizer.table.model_copy(update=changes)
    if table != tokenizer.table:  # Otherwise it keeps its bytes, which name its checkpoints.
        table.format_version = FORMAT_VERSION
    return Tokenizer(source, target, table)


def _lacked(side: SideTokenizer, characters: Collection[str]) -> set[str]:
    encoded = zip(characters, side.encode(list(characters)), strict=True)
    return {character for character, ids in encoded if side.special_ids.unknown in ids}


def _restored_forms(side: SideTokenizer, text: str, added: Collection[str] = ()) -> dict[str, str]:
    """The text's letters that the vocabulary lacks. A gap for `œ` or `Œ` is restored as `œ`."""
    letters = set(filter(str.isalpha, text))
    lacked = _lacked(side, letters | set(map(str.lower, letters))) | set(added)
    return {c: c.lower() if c.lower() in lacked else c for c in sorted(letters & lacked)}


def _is_folded(side: SideTokenizer, character: str) -> bool:
    """Whether SentencePiece normalizes it away, as a no-break space to a space, or … to dots."""
    if character.isascii() or unicodedata.category(character).startswith(("C", "M", "Zl", "Zp")):
        return False
    return character not in "".join(side.processor.encode(f"0{character}0", out_type=str))


def _frequent(counts: Counter[str], least: int) -> list[str]:
    return sorted(piece for piece, count in counts.items() if count >= least)


def _unknown_pieces(side: SideTokenizer, texts: Sequence[str], known: set[str]) -> Iterable[str]:
    """Characters that SentencePiece lacks, and pieces of its own that have no id."""
    own = set(side.own_pieces)
    for row in side.processor.encode(list(map(str, texts)), out_type=str):
        for piece in row:
            if piece not in own:
                yield from piece  # It gives a run of unknown characters as one.
            elif piece not in known:
                yield piece
