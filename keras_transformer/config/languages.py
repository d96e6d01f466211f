"""Language codes: which of them mean the same, and the pair that a model translates."""

import functools
import re
from typing import NamedTuple

from keras_transformer.errors import InputError

# Models and files say "no" for Bokmål as often as "nb", and Unicode keeps the two apart.
_ALIASES = {"nb": "no"}
_TAG = re.compile(r"(?i)[a-z]{2,3}(?:[-_][a-z]{4})?(?:[-_](?:[a-z]{2}|\d{3}))?")


class Locale(NamedTuple):
    """What a code states. A name that is no code, such as "trees", is its own `language`."""

    language: str  # The shortest code: "de" for deu, ger and de-AT, and "zh" for cmn.
    script: str | None = None
    region: str | None = None


@functools.cache
def locale_of(code: str) -> Locale:
    import langcodes  # Its tables would slow the start of every command.

    tag = re.split("[@.]", code.replace("@latin", "-Latn"))[0]  # gettext has de_DE.UTF-8 too.
    if not langcodes.tag_is_valid(tag):
        language, *rest = re.split("[-_]", tag.lower())
        is_code = rest and langcodes.tag_is_valid(language)
        return (
            Locale(locale_of(language).language, None, rest[-1])
            if is_code
            else Locale(code.lower())
        )
    found = langcodes.Language.get(tag).prefer_macrolanguage()
    language = found.language or tag.lower()
    return Locale(_ALIASES.get(language, language), found.script, found.territory)


def usual_script(code: str) -> str | None:
    """The one that the code states, or else the likeliest: Hant for zh-TW, and Hans for zh."""
    import langcodes

    language, script, region = locale_of(code)
    if script or not langcodes.tag_is_valid(language):
        return script
    return langcodes.Language.make(language, territory=region).maximize().script


def same_language(one: str, other: str) -> bool:
    """de, deu and de-AT are one language. de-AT and de-CH are not, nor are zh-Hans and zh-TW."""
    if one.lower() == other.lower():
        return True
    first, second = locale_of(one), locale_of(other)
    if first.language != second.language:
        return False
    if not (any(first[1:]) and any(second[1:])):
        return True
    has_two_regions = first.region and second.region and first.region != second.region
    return not has_two_regions and usual_script(one) == usual_script(other)


class Languages(NamedTuple):
    source: str
    target: str

    @classmethod
    def parse(cls, text: str) -> "Languages":
        """From `en-de`. Where a code has dashes of its own, only one way to cut may make sense."""
        dashes = (n for n, character in enumerate(text) if character == "-")
        cuts = [cls(text[:n], text[n + 1 :]) for n in dashes]
        if len(cuts) > 1:
            cuts = [cut for cut in cuts if all(map(_is_tag, cut))]
        if len(cuts) > 1:  # As in de-DE-fr, where capitals tell the region.
            cuts = [cut for cut in cuts if cut.target[:2].islower()]
        if len(cuts) != 1 or not all(re.fullmatch(r"[\w-]+", code) for code in cuts[0]):
            raise InputError("write two codes, as in en-de or en_US-pt_BR.")
        return cuts[0]

    def reversed(self) -> "Languages":
        return Languages(self.target, self.source)

    def matches(self, other: "Languages") -> bool:
        return all(map(same_language, self, other))

    def manifest_fields(self) -> dict[str, str]:
        return {"source": self.source, "target": self.target, "languages": str(self)}

    def __str__(self) -> str:
        """For people. With `en-us`, it cannot be cut in two again."""
        return f"{self.source}-{self.target}"


def _is_tag(code: str) -> bool:
    import langcodes

    return bool(_TAG.fullmatch(code)) and langcodes.tag_is_valid(code)
