import pytest

from keras_transformer.errors import InputError
from keras_transformer.inference.term_index import TermIndex


def test_a_row_gets_the_terms_that_it_may_have():
    index = TermIndex(
        {"bird": "Piepmatz", "old cat": "Mieze", "café": "Lokal", "東京": "Tokio", "C++": "C"}
    )
    lines = index.lines("A BI\xadRD, an old  cafe\u0301 在東京".encode())
    assert sorted(lines.decode().split("\n")) == ["bird\tPiepmatz", "café\tLokal", "東京\tTokio"]
    assert index.lines(b"\xff") == b""


@pytest.mark.parametrize("term", ["", " ", "a\tb", "a\nb\tc", "a" * 101, None])
def test_a_term_cannot_become_other_terms(term):
    with pytest.raises(InputError, match="The term"):
        TermIndex({"dog": term})
