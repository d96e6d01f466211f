"""A pair on the screen."""

from keras_transformer.config.settings import DataSettings

MAX_CHARACTERS = 300


def sample_lines(data: DataSettings, source: str, target: str) -> list[str]:
    languages = data.source, data.target
    width = max(map(len, languages))
    return [
        f"  {language:<{width}}  {text[:MAX_CHARACTERS]}{'…' * (len(text) > MAX_CHARACTERS)}"
        for language, text in zip(languages, (source, target), strict=True)
    ]
