import io

import pytest
from rich.console import Console

from keras_transformer.screen import Screen
from pipeline.verdict import _warn_of_leaks


@pytest.mark.parametrize(("seen", "warned"), [(3, True), (0, False), (None, False)])
def test_a_served_model_that_saw_the_validation_set_gets_a_warning(seen, warned):
    shown = io.StringIO()
    _warn_of_leaks({"version": 2, "validation_seen": seen}, Screen(Console(file=shown)))
    assert ("2 was trained on 3 of today's validation" in shown.getvalue()) == warned
