import re
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def test_each_name_on_the_papers_page_is_defined_where_it_links():
    links = re.findall(r"\[`(\w+)`\]\((.+?)\)", (DOCS / "paper.md").read_text())
    assert links
    for name, path in links:
        definition = rf"^\s*(?:class |def ){name}\b|^{name} ="
        assert re.search(definition, (DOCS / path).read_text(), re.MULTILINE), name
