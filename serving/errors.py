"""The error that users can mend themselves."""


class ServingError(Exception):
    """A model, folder or server that cannot be used. The message is one line."""


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:300]
