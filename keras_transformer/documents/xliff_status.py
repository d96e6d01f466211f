"""How far a segment has come, by XLIFF's own attributes and by those that CAT tools add."""

import re
from collections.abc import Iterator

from keras_transformer.documents.xliff_segments import Segment, visible_text
from keras_transformer.documents.xml_tree import Element

_NEW = "new", "needs-translation", "initial"
_APPROVED = "final", "signed-off", "reviewed"
_UNFINISHED = re.compile(r"(?i)fuzzy|suggest|reject|draft|machine|unconfirm|(?<![a-z])n?mt\b")
_MACHINE = re.compile(r"(?i)n?mt|.*(?:machine|automatic-translation|-mt).*")
_LOCK = re.compile(r"(?i)(?:is-?)?(?:lock(?:ed)?|read-?only)")
_LOCKED_STATE = re.compile(r"(?i)(?<![a-z])locked")
_MEMOQ_CONFIRMED = re.compile(r"(?i).*(?:(?<!un)confirmed|proofread).*")
_MT_STATE_V1 = {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}
_MT_STATE_V2 = {"state": "translated", "subState": "keras-transformer:mt"}
_EXACT_STATE_V1 = {"state": "translated", "state-qualifier": "exact-match"}
_EXACT_STATE_V2 = {"state": "translated", "subState": "keras-transformer:tm"}
_EXACT_ORIGIN = {"origin": "tm", "percent": "100"}  # Trados's.
# What each attribute of a unit becomes, if it is there: XLIFF's own, memoQ's and Phrase's.
_UNCONFIRMED = {"approved": "no", "mq:status": "PreTranslated", "m:confirmed": "0"}


def is_locked(segment: Segment) -> bool:
    """Each tool has a namespace of its own, and they agree on the word."""
    owners = segment.unit, segment.holder, segment.whole_target, segment.source, segment.target
    attributes = {
        (name.rpartition(":")[2], value.lower())
        for each in filter(None, (*owners, segment.definition))
        for name, value in each.attributes.items()
    }
    return any(
        (_LOCK.fullmatch(name) and value not in ("", "false", "no", "0", "unlocked", "none"))
        or (name in ("state", "subState", "status") and _LOCKED_STATE.search(value))
        or (name, value) == ("translate", "no")
        for name, value in attributes
    )


def is_untranslated(segment: Segment) -> bool:
    """True for a target of codes alone, and for a new one that copies its source."""
    source, target = (visible_text(each).strip() for each in (segment.source, segment.target))
    if target:
        return target == source and _is_new(segment)
    return bool(source) or not (segment.target and segment.target.text().strip())


def is_draft(segment: Segment) -> bool:
    """Whether a target is unconfirmed, rejected, or a machine's that nobody has edited.

    A tool's own status counts first, since the tool leaves XLIFF's as it found it.
    """
    trados = segment.definition.attributes if segment.definition else {}
    unit = {name.partition(":")[2]: value for name, value in segment.holder.attributes.items()}
    is_machines = bool(_MACHINE.fullmatch(trados.get("origin") or unit.get("trans-origin", "")))
    if level := trados.get("conf"):
        return not (level.startswith("Approved") or (level == "Translated" and not is_machines))
    if "origin" in trados:
        return True
    if status := segment.holder.attributes.get("mq:status"):
        return not _MEMOQ_CONFIRMED.fullmatch(status)
    if "confirmed" in unit:
        is_unedited = is_machines and unit.get("level-edited") != "true"
        return unit["confirmed"] in ("0", "false", "no") or is_unedited
    attributes, approved = _state(segment), segment.holder.attributes.get("approved")
    state = attributes.get("state", "")
    if state in _APPROVED or approved == "yes":
        return False
    labels = [state, *(attributes.get(each, "") for each in ("state-qualifier", "subState"))]
    return (
        state in _NEW
        or state.startswith("needs-")
        or (approved == "no" and not state)
        or is_machines
        or any(map(_UNFINISHED.search, [*labels, unit.get("status", "")]))
    )


def draft_attributes(segment: Segment, is_exact: bool) -> Iterator[tuple[Element, dict[str, str]]]:
    """What marks a segment as a machine's draft or an exact match, around its target."""
    if segment.is_version_2:
        yield segment.holder, _EXACT_STATE_V2 if is_exact else _MT_STATE_V2
    elif found := {k: v for k, v in _UNCONFIRMED.items() if k in segment.holder.attributes}:
        yield segment.holder, found
    if segment.definition:
        yield (
            segment.definition,
            {"conf": "Draft"} | (_EXACT_ORIGIN if is_exact else {"origin": "mt"}),
        )


def target_attributes(segment: Segment, is_exact: bool) -> dict[str, str]:
    return {} if segment.is_version_2 else _EXACT_STATE_V1 if is_exact else _MT_STATE_V1


def _state(segment: Segment) -> dict[str, str]:
    """The attributes of the element that holds the state, which differs by XLIFF version."""
    owner = segment.holder if segment.is_version_2 else segment.whole_target
    return owner.attributes if owner else {}


def _is_new(segment: Segment) -> bool:
    trados = segment.definition.attributes if segment.definition else {}
    if "conf" in trados:
        return trados["conf"] == "Draft" and trados.get("origin") == "source"
    return (
        _state(segment).get("state") in _NEW
        or trados.get("origin") == "source"
        or segment.holder.attributes.get("mq:status") == "NotStarted"
    )
