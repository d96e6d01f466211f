"""Translates real messages of Debian's catalogues as a PO file, and checks what comes back."""

import io
import random
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import click
import sacrebleu
from babel.messages import Catalog
from babel.messages.pofile import read_po, write_po

from benchmarks.catalogues import one_line_messages
from benchmarks.race import print_table

DOMAINS = "apt", "coreutils", "git", "glib20", "gtk20"
_COUNTED = re.compile(r"%(?:\d\$)?l*[du] [a-z]{3,}s\b")
_COMPOUND = re.compile(r"%(?:\d\$)?l*[du]-\w")
_MARKED = re.compile(r"[^_%]*(?<![a-z]{2})_[A-Za-z][^_%]*")


@click.command(help=__doc__)
@click.option("--model", required=True)
@click.option("--target", default="de", show_default=True)
@click.option("--messages", "count", default=2000, show_default=True)
def main(model: str, target: str, count: int) -> None:
    folder = Path("/usr/share/locale", target, "LC_MESSAGES")
    references = dict(one_line_messages(folder, DOMAINS))
    sample = random.Random(0).sample(sorted(references), count)
    # Too few of these would be in the sample.
    counted = sorted(filter(_COUNTED.search, references))
    marked = sorted(
        each for each in references if _MARKED.fullmatch(each) and each[:2] != each[:2].lower()
    )
    plain = [each.replace("_", "") for each in marked]

    written = _translate(model, target, sorted({*sample, *counted, *marked, *plain}))
    check = ["msgfmt", "--check-format", "--use-fuzzy", "--output-file=/dev/null", "-"]
    complaints = subprocess.run(check, input=written, capture_output=True).stderr.decode()
    found = {str(each.id): str(each.string) for each in read_po(io.BytesIO(written))}

    def chrf(sources: Sequence[str], originals: Sequence[str], without: str = "") -> str:
        outputs = [found[each].replace(without, "") for each in sources]
        wanted = [references[each].replace(without, "") for each in originals]
        return f"{sacrebleu.corpus_chrf(outputs, [wanted]).score:.1f}"

    compounds = sum(bool(_COMPOUND.search(found[each])) for each in counted)
    rows = [
        ("errors from msgfmt", len(re.findall(r"(?m)^<stdin>:\d", complaints))),
        ("left untranslated", f"{sum(not found[each] for each in sample)} of {count:,}"),
        ("chrF", chrf(sample, sample)),
        ("counted nouns that became compounds", f"{compounds} of {len(counted)}"),
        (
            "labels with one accelerator",
            f"{sum(found[m].count('_') == 1 for m in marked)} of {len(marked)}",
        ),
        ("their chrF, and without one", f"{chrf(marked, marked, '_')}, {chrf(plain, marked, '_')}"),
    ]
    print_table(f"{model}, into {target}", ("messages", "result"), rows)


def _translate(model: str, target: str, sources: Sequence[str]) -> bytes:
    catalogue, file = Catalog(locale=target), io.BytesIO()
    for source in sources:
        message = catalogue.add(source)
        message.flags = {"c-format"} if re.search(r"%[-.*\d$l]*[sducxf]", source) else set()
    write_po(file, catalogue)
    program = Path(sys.executable).with_name("keras-transformer")
    command = [str(program), "translate", "--model", model, "--format", "po"]
    return subprocess.run(command, input=file.getvalue(), stdout=subprocess.PIPE).stdout


if __name__ == "__main__":
    main()
