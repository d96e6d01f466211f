"""The errors that users can mend themselves."""

from collections.abc import Collection
from importlib.util import find_spec


class InputError(ValueError):
    """Bad data, config or model. The message is one line: where, what, and what to do."""


class ServingError(Exception):
    """A call to a server has failed. The message is one line."""


class StoreError(Exception):
    """An object store has failed, and may work again later. The message is one line."""


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:300]


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"{name} is one of {', '.join(choices)}, and not {value!r}.")


def require_format(found: int, supported: int, what: object) -> None:
    """Refuses something that a later release stored, rather than misread it."""
    if found > supported:
        raise InputError(
            f"{what} has format version {found}, and this release reads up to {supported}. "
            "Upgrade keras-transformer-tfx."
        )


def require_extra(extra: str, module: str) -> None:
    if find_spec(module) is None:
        raise InputError(
            f"This command needs {module}, from keras-transformer-tfx[{extra}]. "
            f"In a clone, run: uv pip install '.[{extra}]'"
        )
