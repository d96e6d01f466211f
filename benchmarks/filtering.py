"""How much noise of each kind the filters drop, and how many clean pairs go with it."""

import gzip
from pathlib import Path

import click

from benchmarks.noise import CRAWL_NOISE, add_noise

_DATA = click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    required=True,
    help="A folder with multi30k/, news/ and ntrex/.",
)


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@_DATA
@click.option("--output", type=click.Path(file_okay=False, path_type=Path), required=True)
def noisy_multi30k(data: Path, output: Path) -> None:
    """Write Multi30k with as many noisy training pairs as clean ones."""
    english, german, french = (
        _read(data / f"multi30k/train.{code}.gz") for code in ("en", "de", "fr")
    )
    pairs = list(zip(english, german, strict=True))
    corpus = add_noise(pairs, pairs, french, CRAWL_NOISE, seed=0)
    output.mkdir(parents=True, exist_ok=True)
    names = ("train.en.gz", "train.de.gz", "kinds.gz")
    for name, lines in zip(names, zip(*corpus, strict=True), strict=True):
        text = "".join(f"{line}\n" for line in lines)
        (output / name).write_bytes(gzip.compress(text.encode(), mtime=0))
    for split in ("val", "test_2016_flickr"):
        for name in (f"{split}.en.gz", f"{split}.de.gz"):
            (output / name).write_bytes((data / "multi30k" / name).read_bytes())
    click.echo(f"{output} has {len(corpus):,} training pairs. kinds.gz names the kind of each.")


def _read(path: Path) -> list[str]:
    if not path.exists():
        raise click.ClickException(f"{path} is missing.")
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return [line.strip() for line in content.decode().removesuffix("\n").split("\n")]


if __name__ == "__main__":
    main()
