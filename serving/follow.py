"""`keras-transformer follow`"""

import signal
import sys
import time
from pathlib import Path

import click

from keras_transformer.cli.options import MODEL, OUTPUT, Command
from keras_transformer.errors import InputError, StoreError
from keras_transformer.registry.buckets import outline_versions
from keras_transformer.registry.integrity import find_damage
from keras_transformer.registry.manifest import read_manifest
from keras_transformer.registry.versions import canary_folder, list_versions
from keras_transformer.storage import mirror
from keras_transformer.storage.atomic import (
    atomic_folder,
    copy_folder,
    remove_folder,
    remove_unfinished,
    require_unused,
)
from keras_transformer.storage.files import absolute
from keras_transformer.storage.workdir import VERSIONS_NAME, Workdir
from keras_transformer.text.user_text import printable

POLL_SECONDS = 5
_MARKER = "follow.txt"


@click.command(cls=Command)
@click.option("--model", metavar="PATH", required=True, type=MODEL, help="A `release.directory`.")
@click.option(
    "--output", metavar="DIR", required=True, type=OUTPUT, help="A new folder, for TF Serving."
)
@click.option("--once", is_flag=True, help="End after the first copy.")
def follow(model: Path, output: Path, once: bool) -> None:
    """Keep a local folder supplied with a bucket's newest version and canary.

    TF Serving cannot read s3://, and from gs:// it would take a version that is half there.
    """
    versions = model if model.name == VERSIONS_NAME else model / VERSIONS_NAME
    if (workdir := Workdir.at(model)).exists():
        versions = workdir.versions
    marker = f"`keras-transformer follow` copies {absolute(mirror.location_of(versions))} here.\n"
    if not (output / _MARKER).is_file():
        require_unused(output)
    elif (output / _MARKER).read_bytes() != marker.encode():
        raise InputError(
            f"{output} follows other versions, as {_MARKER} says. Choose a new folder."
        )
    outline_versions(versions)
    if not list_versions(versions):
        raise InputError(f"{versions} holds no version of a model.")
    mirror.write_file(output / _MARKER, marker.encode())
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # So that temporary files are deleted.
    while True:
        for folder in (versions, canary_folder(versions)):
            try:
                copy_newest(folder, output / folder.name)
            except (StoreError, InputError, OSError) as error:
                if once:
                    raise
                click.echo(printable(f"Warning: {error}"), err=True)
        if once:
            return
        time.sleep(POLL_SECONDS)


def copy_newest(versions: Path, copies: Path) -> None:
    """It appears whole. The one before stays, since a server keeps that until the new one loads."""
    outline_versions(versions)
    remove_unfinished(copies)
    stored = list_versions(versions)
    if stored and (newest := max(stored)) not in list_versions(copies):
        if damage := find_damage(stored[newest]):
            raise InputError(damage)
        with atomic_folder(copies / str(newest)) as folder:
            copy_folder(stored[newest], folder)
        mirror.discard(stored[newest])
        click.echo(printable(f"Copied {stored[newest]}."))
    elif stored and read_manifest(stored[newest]) != read_manifest(copies / str(newest)):
        raise InputError(f"{stored[newest]} is no longer what was copied. Choose a new folder.")
    kept = [number for number in list_versions(copies) if number <= max(stored, default=0)][-2:]
    # A canary may be withdrawn. The served model stays, even if the bucket loses every version.
    for number, path in list_versions(copies).items():
        if number not in kept and (stored or versions.name != VERSIONS_NAME):
            remove_folder(path)
