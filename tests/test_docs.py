import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
PAPER = ROOT / "docs/reference/paper.md"


def test_each_name_on_the_papers_page_is_defined_where_it_links():
    links = re.findall(r"\[`(\w+)`\]\((.+?)\)", PAPER.read_text())
    assert links
    for name, path in links:
        definition = rf"^\s*(?:class |def ){name}\b|^{name} ="
        assert re.search(definition, (PAPER.parent / path).read_text(), re.MULTILINE), name


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"`[^`\n]+`", "", page.read_text())
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\| \[.+\]\((docs/.+?)\) \|", (ROOT / "README.md").read_text()))
    assert listed == {str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md")}
