"""Whether a pretrained model translates a language pair, and the prefix that asks it to."""

import re
from collections.abc import Collection, Iterable

from keras_transformer.config.languages import locale_of, same_language, usual_script
from keras_transformer.errors import InputError
from keras_transformer.pretrained.repository import CARD_FILE, CONFIG_FILE, Repository

_MAX_LISTED = 12
_OPUS_CODES = {"pob": "pt-BR", "jap": "ja"}  # No standard has them.


def source_prefix(repository: Repository, pieces: Iterable[str], source: str, target: str) -> str:
    """Refuses a pair that the files say is not the model's. Files that say nothing allow any."""
    with repository.reading(CONFIG_FILE):
        tasks = repository.read_json(CONFIG_FILE).get("task_specific_params") or {}
        prefixes = {
            found.groups(): str(task.get("prefix", ""))
            for name, task in tasks.items()
            if (found := re.fullmatch("translation_(.+)_to_(.+)", name))
        }
    if prefixes:  # T5's way.
        offered = {pair[1]: prefixes[pair] for pair in prefixes if _matching(source, pair[:1])}
        if not _matching(target, offered):
            raise _wrong_pair(repository, source, target, _listed(map("-".join, prefixes)))
        return offered[_closest(repository, target, offered)]

    # A model with several targets has a piece for each: >>deu<< in Marian, <2de> in MADLAD-400.
    offered = {
        found[1] or found[2]: piece
        for piece in pieces
        if (found := re.fullmatch(r">>(\w+)<<|<2(\w+)>", piece))
    }
    sources = _stated(repository, "source", "target")
    targets = list(offered) or _stated(repository, "target", "source")
    if (sources and not _matching(source, sources)) or (targets and not _matching(target, targets)):
        known = (_listed(side) or "any language" for side in (sources, targets))
        raise _wrong_pair(repository, source, target, " to ".join(known))
    return offered[_closest(repository, target, offered)] if offered else ""


def _stated(repository: Repository, side: str, other_side: str) -> list[str]:
    """The languages of one side. For a group, such as "ROMANCE", only the card has them."""
    if not (stated := repository.tokenizer_config().get(f"{side}_lang")):
        return []
    codes, members = str(stated).split("+"), _in_card_text(repository, side)
    if all(len(locale_of(code).language) == 2 for code in codes):  # No group's is so short.
        return [*codes, *members]
    # The metadata has both sides in one list, and only the languages with a code of two letters.
    if isinstance(listed := repository.card().get("language"), list):
        both = ["no" if code is False else str(code) for code in listed]  # As YAML reads `no`.
        others = _in_card_text(repository, other_side)
        members += [code for code in both if not _matching(code, others)]
    return [*codes, *members] if members else []


def _in_card_text(repository: Repository, side: str) -> list[str]:
    """OPUS-MT's cards have a line such as `* source language(s): dan nob srp_Cyrl`."""
    card = repository.read(CARD_FILE).decode(errors="replace") if repository.has(CARD_FILE) else ""
    line = re.search(rf"(?im)^ *[*-] +{side} language(?:s|\(s\))?:(.*)", card)
    return re.findall(r"\b[a-z]{2,3}(?:_\w+)?\b", line[1]) if line else []


def _matching(wanted: str, codes: Iterable[str]) -> list[str]:
    return [code for code in codes if same_language(_standard(wanted), _standard(code))]


def _closest(repository: Repository, wanted: str, codes: Collection[str]) -> str:
    """The very code, or else the one that says the most of what `wanted` means."""
    if (same := wanted.replace("-", "_")) in codes:
        return same
    ranks = {code: _closeness(wanted, code) for code in _matching(wanted, codes)}
    best = [code for code, rank in ranks.items() if rank == max(ranks.values())]
    if best[1:]:
        raise InputError(
            f"{repository.name} has several targets for {wanted}: {', '.join(sorted(best))}. "
            f"Name one as the target language, as in --target {min(best)}."
        )
    return best[0]


def _closeness(wanted: str, code: str) -> tuple[bool, ...]:
    """In order of weight."""
    ours, theirs = _standard(wanted), _standard(code)
    return (
        wanted.lower().replace("-", "_") == code.lower().replace("-", "_"),
        usual_script(theirs) == usual_script(ours),
        locale_of(theirs).region == locale_of(ours).region,
        locale_of(theirs).region is None,
        locale_of(theirs).script is not None,  # cmn_Hans, since plain cmn mixes both scripts.
        _three_letters(theirs) == _three_letters(ours),  # ron, and not mol, for ro.
    )


def _standard(code: str) -> str:
    return _OPUS_CODES.get(code, code)


def _three_letters(code: str) -> str:
    """Of the language as it is named, with no other put in its place."""
    import langcodes  # Its tables would slow the start of every command.

    language = re.split("[-_@.]", code.lower())[0]
    if len(language) != 2 or not langcodes.tag_is_valid(language):
        return language
    return langcodes.Language.get(language, normalize=False).to_alpha3()


def _listed(codes: Iterable[str]) -> str:
    names = sorted(set(codes))
    more = f" and {len(names) - _MAX_LISTED} more" if len(names) > _MAX_LISTED else ""
    return ", ".join(names[:_MAX_LISTED]) + more


def _wrong_pair(repository: Repository, source: str, target: str, known: str) -> InputError:
    return InputError(f"{repository.name} translates {known}, and not {source}-{target}.")
