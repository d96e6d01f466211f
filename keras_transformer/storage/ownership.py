"""We replace or delete only what we wrote, and never an input.

What is ours in a folder is known by name, as a list of patterns. So a killed run, or one of an
earlier release, needs to have left no record.
"""

import contextlib
import os
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from keras_transformer.errors import InputError
from keras_transformer.storage import mirror, object_store
from keras_transformer.storage.atomic import remove_folder, require_unused, write_atomically
from keras_transformer.storage.workdir import RECORDS_SUFFIX, VERSIONS_NAME, Places, Workdir

_CTRANSLATE2_FILES = (
    *("model.bin", "config.json", "shared_vocabulary.json"),
    *("vocabulary.model", "assets.extra/manifest.json"),
)
CTRANSLATE2_FILES = tuple(f"ctranslate2/{name}" for name in _CTRANSLATE2_FILES)
# The graph comes first: without it, no one takes the folder for a model.
SAVED_MODEL_FILES = (
    *(
        "saved_model.pb",
        "fingerprint.pb",
        "variables/variables.index",
        "variables/variables.data-*",
    ),
    *(f"assets.extra/{name}" for name in ("manifest.json", "vocabulary.model", *CTRANSLATE2_FILES)),
    "assets.extra/tf_serving_warmup_requests",
    "assets.extra/float32/variables.index",
    "assets.extra/float32/variables.data-*",
)
TRAINED_FILES = (
    *(f"saved_model/{name}" for name in SAVED_MODEL_FILES),
    *("model.keras", "vocabulary.model", "training.json", "training_sources.npy"),
)


def require_inputs_outside(inputs: Iterable[str | Path], outputs: Iterable[Path]) -> None:
    """Refuses an input that is, or lies in, something that the command replaces or deletes."""
    replaced = {os.path.realpath(path): path for path in outputs}
    for name in inputs:
        path = Path(os.path.realpath(name))
        for place in filter(replaced.get, map(str, (path, *path.parents))):
            what = "it" if place == str(path) else f"what is in {replaced[place]}"
            raise InputError(
                f"{name} is an input, and this command would replace {what}. "
                "Copy it elsewhere, and name the copy."
            )


def require_free_place(output: Path) -> None:
    """Refuses a place in a model, or one that a run keeps for itself, however it is reached."""
    for path in {Path(os.path.abspath(output)), Path(os.path.realpath(output))}:
        for folder in path.parents:
            workdir = Workdir(folder)
            reserved = workdir.reserved_paths() if workdir.exists() else []
            if _is_release_directory(folder):
                reserved += Workdir(folder, Places(serving=str(folder))).registry_paths()
            if any(path.is_relative_to(each) or each.is_relative_to(path) for each in reserved):
                raise InputError(
                    f"{output} is a place that the runs in {folder} keep for themselves. "
                    "Choose another. Only a run, `promote` and `rollback` add a version."
                )
            if _is_model(folder) and not workdir.exists():
                raise InputError(f"{output} lies in the model {folder}. Choose a place beside it.")


def require_new_folder(output: Path) -> None:
    require_free_place(output)
    require_unused(output)


def claim(workdir: Workdir) -> None:
    require_claimable(workdir)
    workdir.mark()


def require_claimable(workdir: Workdir) -> None:
    """Refuses a folder that is something other than a work folder, if a run would harm it."""
    if not workdir.exists():
        require_free_place(workdir.root)
        if _is_model(workdir.root):
            raise InputError(f"{workdir.root} is a model. Choose another --workdir.")
        own = Workdir(workdir.root).overwritten_paths()  # Several may share a `pipeline.root`.
        for path in filter(os.path.lexists, (*own, workdir.trained)):
            raise InputError(
                f"{workdir.root} is no work folder, and a run would change its "
                f"{path.relative_to(workdir.root)}. Choose another --workdir."
            )


def write_unless_present(path: Path, content: bytes) -> None:
    """For a file that is the same each time. One that differs is not ours, or no longer."""
    if not path.exists():
        write_atomically(path, content)
    elif path.read_bytes() != content:
        raise not_ours(path)


def not_ours(path: Path) -> InputError:
    return InputError(f"{path} is not what this command writes there. Move it, or delete it.")


def own_files(folder: Path, own: Sequence[str]) -> list[Path]:
    return [path for pattern in own for path in sorted(folder.glob(pattern)) if path.is_file()]


def foreign_files(folder: Path, own: Sequence[str]) -> list[Path]:
    found = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted(set(found) - set(own_files(folder, own)))


def remove_own(folder: Path, own: Sequence[str]) -> None:
    """The folder goes too, and then at once, if it holds nothing else."""
    if folder.is_dir() and not folder.is_symlink() and not foreign_files(folder, own):
        remove_folder(folder)
        return
    for path in own_files(folder, own):
        path.unlink()
        with contextlib.suppress(OSError):  # Unless it is empty now.
            path.parent.rmdir()


def replace_own(folder: Path, own: Sequence[str], by: Path) -> None:
    """Moves the files of `by` in. `own[0]` is deleted first and moved last, so no half is used."""
    assert not foreign_files(by, own), foreign_files(by, own)
    remove_own(folder, own)
    for path in reversed(own_files(by, own)):
        destination = folder / path.relative_to(by)
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(path, destination)


def _is_release_directory(folder: Path) -> bool:
    records = f"{VERSIONS_NAME}{RECORDS_SUFFIX}"
    if mirror.is_copy(folder):
        return records in object_store.list_folders(mirror.location_of(folder))
    return os.path.isdir(folder / records)


def _is_model(folder: Path) -> bool:
    def has(*names: str) -> bool:
        return any(os.path.isfile(folder / name) for name in names)

    is_pretrained = has("config.json") and has("model.safetensors", "pytorch_model.bin")
    return is_pretrained or has("saved_model.pb", "assets.extra/manifest.json")
