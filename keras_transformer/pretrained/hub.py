"""Downloads from the Hugging Face Hub, and says why one failed."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import huggingface_hub
from huggingface_hub import errors, utils

from keras_transformer.errors import InputError

HUB = "hf://"


def download(name: str, revision: str | None, *patterns: str) -> Path:
    """The cache's folder for that revision of `hf://OWNER/NAME`, with the files that match."""
    try:
        return Path(
            huggingface_hub.snapshot_download(
                name.removeprefix(HUB), revision=revision, allow_patterns=list(patterns)
            )
        )
    # It also lets through the errors of its HTTP library, which differs between its releases.
    except Exception as error:
        raise InputError(f"{name} {_cause_and_advice(error, revision)}") from None


@contextlib.contextmanager
def without_progress_bars() -> Iterator[None]:
    """The Hub's own switch is no context manager in the release that Colab has."""
    were_shown = not utils.are_progress_bars_disabled()
    utils.disable_progress_bars()
    try:
        yield
    finally:
        if were_shown:
            utils.enable_progress_bars()


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__


def _cause_and_advice(error: BaseException, revision: str | None) -> str:
    if isinstance(error, errors.HFValidationError):
        return f"is not a name on the Hub. Write {HUB}OWNER/NAME or {HUB}OWNER/NAME@REVISION."
    if huggingface_hub.is_offline_mode():
        lacking = (
            f"is not in the cache at revision {revision}" if revision else "is not in the cache"
        )
        return f"{lacking}, or only in part, and offline mode is on. Unset HF_HUB_OFFLINE."
    if isinstance(error, errors.LocalEntryNotFoundError):  # The cache was its last resort.
        error = error.__cause__ or error
    match error:
        case errors.GatedRepoError():
            return (
                "is gated. Ask for access on its page on the Hub, and set HF_TOKEN to a token of "
                "that account."
            )
        case errors.RevisionNotFoundError():
            return (
                f"has no revision {revision or 'main'}. Name a branch, tag or commit after the @."
            )
        case errors.RepositoryNotFoundError():  # The Hub answers the same for both.
            return "does not exist, or is private. Check its name, or set HF_TOKEN."
        case errors.DisabledRepoError():
            return "has been disabled on the Hub. Choose another model."
        case errors.HfHubHTTPError() if error.response.status_code in (401, 403):
            return f"was refused with status {error.response.status_code}. Check HF_TOKEN."
        case errors.HfHubHTTPError():
            return f"got status {error.response.status_code} from the Hub. Try again later."
        case OSError(filename=str()):
            return f"cannot be stored: {first_line(error)}. Set HF_HOME to another folder."
    return f"cannot be downloaded: {first_line(error)}. Check the connection to the Hub."
