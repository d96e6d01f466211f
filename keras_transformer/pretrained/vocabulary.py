"""A checkpoint's vocabulary, from whichever files hold it."""

from typing import Any, NamedTuple

from pydantic import BaseModel, Field, ValidationError
from sentencepiece import SentencePieceProcessor

from keras_transformer.config.settings import MAX_TOKENS
from keras_transformer.errors import InputError
from keras_transformer.pretrained.family import UnsupportedError, require_values
from keras_transformer.pretrained.repository import TOKENIZER_CONFIG_FILE, Repository
from keras_transformer.pretrained.sentencepiece_model import pieces_of
from keras_transformer.pretrained.tokenizer_json import sentencepiece_model

SOURCE_FILE, TARGET_FILE, IDS_FILE = "source.spm", "target.spm", "vocab.json"  # Marian's.
T5_FILE, TOKENIZER_FILE = "spiece.model", "tokenizer.json"
CONVENTIONS_KEY = "keras_transformer"  # In tokenizer_config.json, where `transformers` keeps it.
# A model copies such a word as a name. A number would be copied too, but translated as a year.
STAND_INS = [f"Z{number}Z" for number in range(1, 9)]
# A translation may be only `decode.max_extra_tokens` longer than its source, and these
# vocabularies can take half as many pieces again for the target.
MAX_SENTENCE_TOKENS = 100


class Conventions(BaseModel):
    """What a model is used to in its text, and `transformers` has no place for.

    An export states them. The defaults suit a model from elsewhere.
    """

    has_table: bool = True  # A vocabulary that was learned here is one plain SentencePiece model.
    source_prefix: str = ""
    stand_ins: list[str] = STAND_INS
    added_symbols: list[str] = []
    # Those that have a piece by now, and for which the model may still write a gap.
    spelled_letters: list[str] = []
    max_sentence_tokens: int | None = Field(default=MAX_SENTENCE_TOKENS, ge=8, le=MAX_TOKENS)


class Vocabulary(NamedTuple):
    source: bytes  # A SentencePiece model.
    target: bytes
    pieces: list[str]  # By id.


def read_vocabulary(repository: Repository, is_marian: bool) -> Vocabulary:
    with repository.reading(TOKENIZER_CONFIG_FILE):
        stated = repository.tokenizer_config()
        require_values(stated, separate_vocabs=False)
    if repository.has(TARGET_FILE) or (is_marian and not repository.has(T5_FILE)):
        vocabulary = _marian_vocabulary(repository)
    elif repository.has(T5_FILE):
        target = _read_model(repository, T5_FILE)
        source = _read_model(repository, SOURCE_FILE) if repository.has(SOURCE_FILE) else target
        vocabulary = Vocabulary(source, target, pieces_of(target))
    else:
        vocabulary = _rebuilt_vocabulary(repository)
    with repository.reading(TOKENIZER_CONFIG_FILE):
        _require_pieces([*stated.get("added_tokens_decoder", {}).values()], vocabulary.pieces)
    return vocabulary


def read_conventions(repository: Repository) -> Conventions:
    try:
        return Conventions.model_validate(repository.tokenizer_config().get(CONVENTIONS_KEY, {}))
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, (CONVENTIONS_KEY, *first["loc"])))
        raise InputError(
            f"{repository.name}/{TOKENIZER_CONFIG_FILE} cannot be read: {key}: {first['msg']}."
        ) from None


def _marian_vocabulary(repository: Repository) -> Vocabulary:
    source, target = (_read_model(repository, file) for file in (SOURCE_FILE, TARGET_FILE))
    ids = repository.read_json(IDS_FILE)
    with repository.reading(IDS_FILE):
        if sorted(ids.values()) != list(range(len(ids))) or "<unk>" not in ids:
            raise ValueError("it must number its pieces from 0 without a gap, and have <unk>")
    return Vocabulary(source, target, sorted(ids, key=ids.__getitem__))


def _rebuilt_vocabulary(repository: Repository) -> Vocabulary:
    repository.fetch(TOKENIZER_FILE)
    if not repository.has(TOKENIZER_FILE):
        raise InputError(f"{repository.name} has no {T5_FILE} and no {TOKENIZER_FILE}.")
    stored = repository.read_json(TOKENIZER_FILE)
    with repository.reading(TOKENIZER_FILE, RuntimeError):
        proto = sentencepiece_model(stored)
        pieces = pieces_of(proto)
        _require_pieces(stored["added_tokens"], pieces)
    return Vocabulary(proto, proto, pieces)


def _read_model(repository: Repository, file: str) -> bytes:
    proto = repository.read(file)
    try:
        SentencePieceProcessor().LoadFromSerializedProto(proto)
    except RuntimeError:
        raise InputError(f"{repository.name}/{file} is not a SentencePiece model.") from None
    return proto


def _require_pieces(added_tokens: list[dict[str, Any]], pieces: list[str]) -> None:
    """A special token is in no translation. Any other is text that the model reads and writes."""
    texts = {token["content"] for token in added_tokens if not token.get("special")}
    if lacking := texts.difference(pieces):
        raise UnsupportedError(f"the added token {min(lacking)!r}")
