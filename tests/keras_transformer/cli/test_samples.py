from keras_transformer.cli.samples import sample_lines
from keras_transformer.config.settings import DataSettings


def test_the_sides_line_up_and_a_long_one_is_cut():
    lines = sample_lines(
        DataSettings(dir="corpus", source="en", target="trees"), "A dog", "(" * 301
    )
    assert lines == ["  en     A dog", f"  trees  {'(' * 300}…"]
