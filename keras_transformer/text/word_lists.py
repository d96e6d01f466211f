"""A language's commonest words, from wordfreq. Its data is under CC BY-SA 4.0."""

import re

WORD = re.compile(r"[^\W\d_]+")


def common_words(language: str, count: int) -> dict[str, float]:
    """Case-folded, commonest first, with their frequencies. Empty for a language without a list."""
    import langcodes  # Both imports are slow, and most commands need neither.
    import wordfreq

    code = langcodes.tag_is_valid(language) and langcodes.Language.get(language).language
    if code not in wordfreq.available_languages():
        return {}
    frequencies = wordfreq.get_frequency_dict(code)
    words = filter(WORD.fullmatch, wordfreq.top_n_list(code, count))
    return {word: frequencies[word] for word in words}
