"""Users' text for a terminal, a label or a line of a file."""


def printable(text: str) -> str:
    """It stays on its line, and cannot steer the terminal."""
    return "".join(c if c.isprintable() or c == "\xa0" else repr(c)[1:-1] for c in text)
