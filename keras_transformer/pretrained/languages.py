"""Whether a pretrained model translates a language pair, and the prefix that asks it to."""

import re
from collections.abc import Collection, Iterable

from keras_transformer.errors import InputError
from keras_transformer.pretrained.repository import CONFIG_FILE, Repository

_MAX_LISTED = 12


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
        for (read, written), prefix in prefixes.items():
            if _choose(source, [read]) and _choose(target, [written]):
                return prefix
        raise _wrong_pair(repository, source, target, _listed(map("-".join, prefixes)))

    # A model with several targets has a piece for each: >>deu<< in Marian, <2de> in MADLAD-400.
    marks = {
        found[1] or found[2]: piece
        for piece in pieces
        if (found := re.fullmatch(r">>(\w+)<<|<2(\w+)>", piece))
    }
    sources, targets = (_stated(repository, key) for key in ("source_lang", "target_lang"))
    targets = list(marks) or targets
    if (sources and not _choose(source, sources)) or (targets and not _choose(target, targets)):
        known = (_listed(side) or "any language" for side in (sources, targets))
        raise _wrong_pair(repository, source, target, " to ".join(known))
    return marks.get(_choose(target, marks), "")


def _stated(repository: Repository, key: str) -> list[str]:
    """The languages of one side. A group, such as "ROMANCE" or "gmw", has the model card's."""
    has_config = repository.has("tokenizer_config.json")
    stated = repository.read_json("tokenizer_config.json").get(key) if has_config else None
    codes = str(stated).split("+") if stated else []
    if all(len(_language_and_script(code)[0]) == 2 for code in codes):  # No group's is so short.
        return codes
    listed = repository.card().get("language")
    return [*codes, *map(str, listed)] if isinstance(listed, list) else []


def _choose(wanted: str, codes: Collection[str]) -> str:
    """Of the codes for that language: itself, or else one in its script. Empty if there is none."""
    language, script = _language_and_script(wanted)
    alike = sorted(code for code in codes if _language_and_script(code)[0] == language)
    exact = [code for code in alike if code.lower() == wanted.lower().replace("-", "_")]
    in_script = [code for code in alike if _language_and_script(code)[1] == script]
    return next(iter(exact + in_script + alike), "")


def _language_and_script(code: str) -> tuple[str, str | None]:
    """("de", "Latn") for de, deu and de-AT."""
    import langcodes  # Its tables would slow the start of every command.

    if not langcodes.tag_is_valid(code):
        return code.lower(), None
    language = langcodes.Language.get(code).prefer_macrolanguage()
    return str(language.language), language.maximize().script


def _listed(codes: Iterable[str]) -> str:
    names = sorted(codes)
    more = f" and {len(names) - _MAX_LISTED} more" if len(names) > _MAX_LISTED else ""
    return ", ".join(names[:_MAX_LISTED]) + more


def _wrong_pair(repository: Repository, source: str, target: str, known: str) -> InputError:
    return InputError(f"{repository.name} translates {known}, and not {source}-{target}.")
