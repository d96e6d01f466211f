import pytest

from docs.config_reference import PAGE, with_fresh_tables


def test_the_config_page_is_what_the_classes_give():
    page = PAGE.read_text("utf-8")
    assert with_fresh_tables(page) == page, "Run `make docs`."
    assert with_fresh_tables(page.replace("| `100000` |", "| `5` |")) == page


def test_a_table_without_a_place_is_an_error():
    with pytest.raises(ValueError, match="no marker for: gate"):
        with_fresh_tables(PAGE.read_text("utf-8").replace("<!-- gate -->", ""))
