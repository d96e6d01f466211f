"""Writes a translation memory of real messages, from the gettext catalogues of a Debian system."""

import contextlib
import random
from collections.abc import Iterable, Iterator
from pathlib import Path
from xml.sax.saxutils import escape

import click
from babel.messages.mofile import read_mo

# Of the packages apt, bash, coreutils, dpkg, git, libglib2.0-data, libgtk2.0-common, tar and wget.
DOMAINS = "apt", "bash", "coreutils", "dpkg", "git", "glib20", "gtk20", "tar", "wget"


@click.command()
@click.option("--target", required=True, help="The catalogues' language, as in de.")
@click.option("--messages", default=4000, show_default=True)
@click.option("--after", default=0, help="Leave out what that many --messages would print.")
@click.option("--locales", default="/usr/share/locale", type=Path, show_default=True)
def main(target: str, messages: int, after: int, locales: Path) -> None:
    """Print a seeded sample of the one-line messages, as TMX."""
    folder = locales / target / "LC_MESSAGES"
    pairs = sorted(dict(one_line_messages(folder)).items())
    pairs = sorted(set(pairs) - set(random.Random(0).sample(pairs, min(after, len(pairs)))))
    if len(pairs) < messages:
        raise click.UsageError(
            f"The catalogues in {folder} have only {len(pairs):,} such messages."
        )
    click.echo('<tmx version="1.4"><header srclang="en"/><body>')
    for pair in random.Random(0).sample(pairs, messages):
        sides = zip(("en", target), map(escape, pair), strict=True)
        units = (f'<tuv xml:lang="{code}"><seg>{text}</seg></tuv>' for code, text in sides)
        click.echo(f"<tu>{''.join(units)}</tu>")
    click.echo("</body></tmx>")


def one_line_messages(folder: Path, domains: Iterable[str] = DOMAINS) -> Iterator[tuple[str, str]]:
    for path in filter(Path.exists, (folder / f"{domain}.mo" for domain in domains)):
        # Babel refuses the dates in a few headers.
        with path.open("rb") as file, contextlib.suppress(ValueError):
            for message in read_mo(file):
                if isinstance(message.id, str) and isinstance(message.string, str):
                    source, target = message.id.strip(), message.string.strip()
                    if source and target and min(source + target) >= " ":
                        yield source, target


if __name__ == "__main__":
    main()
