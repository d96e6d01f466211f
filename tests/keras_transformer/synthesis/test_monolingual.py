import pytest

from keras_transformer.errors import InputError
from keras_transformer.synthesis import monolingual
from keras_transformer.synthesis.monolingual import content_name, read_shard


def sentences(text):
    return [sentence for shard in text.shards() for *_, sentence in read_shard(shard)]


def test_text_is_cleaned_for_the_reasons_of_pairs(prepare):
    lines = [
        "Der Hund schläft unter dem alten Baum im Garten.",
        "",
        "Der Hund schläft unter dem alten Baum im Garten.",
        "der Hund schläft unter dem alten Baum im Garten!",
        "The dog is sleeping under the old tree in the garden.",
        "Die Katze schlÃ¤ft auf der groÃŸen BrÃ¼cke.",
        "lang " * 500,
    ]
    _, text, _ = prepare(lines)
    assert text.counts() == {"train": 4, "duplicate": 1, "too_long": 1}

    _, text, _ = prepare(
        lines, 'clean.drop=["duplicate", "near_duplicate", "language", "mojibake"]'
    )
    assert sentences(text) == lines[:1]
    reasons = "train", "duplicate", "near_duplicate", "language", "mojibake", "too_long"
    assert text.counts() == dict.fromkeys(reasons, 1)


def test_no_held_out_sentence_gets_in_however_it_is_written(prepare, tmp_path):
    (tmp_path / "legal.tsv").write_text("A law.\tEin Gesetz.\n")
    lines = ["Hund val 3", "„HUND VAL 4.“", "dog val 5", "Ein Test!", "Ein Gesetz", "Hund vale"]
    lines.append("Ein Test. Ein Gesetz.")
    changes = "clean.drop=[]", f"gate.sets.legal.path={tmp_path}/legal.tsv"
    _, text, _ = prepare(lines, *changes, test_en=b"A test.\n", test_de=b"Ein Test.\n")
    assert (sentences(text), text.counts()["overlap"]) == (["Hund vale"], 6)


def test_a_teacher_gets_each_real_source_once(prepare):
    _, text, _ = prepare(["A new one.", "dog train 3"], table="distillation")
    real = [f"dog train {number}" for number in range(12) if number != 3]
    assert sentences(text) == ["A new one.", "dog train 3", *real]


def test_a_file_from_windows_gives_the_same_shards(prepare):
    _, clean, _ = prepare(["Größe", "Maß"])
    _, saved, _ = prepare("\ufeffGröße \r\n\r\nMaß\r\n".encode())
    assert list(map(content_name, saved.shards())) == list(map(content_name, clean.shards()))


def test_an_unreadable_line_is_counted_if_the_config_skips_those(prepare):
    _, text, _ = prepare(b"Eins\nzw\xf6lf\n", "data.skip_malformed=true")
    assert text.counts() == {"train": 1, "malformed": 1}


def test_more_text_leaves_the_full_shards_as_they_were(prepare, monkeypatch):
    monkeypatch.setattr(monolingual, "SHARD_SENTENCES", 2)
    fewer, more = (
        list(map(content_name, prepare([f"Satz {n}" for n in range(count)])[1].shards()))
        for count in (5, 6)
    )
    assert [one == other for one, other in zip(fewer, more, strict=True)] == [True, True, False]


def test_text_of_which_nothing_is_left_is_refused(prepare):
    with pytest.raises(InputError, match=r"no sentence left: 1 of 1 dropped \(1 overlap\)"):
        prepare(["Hund val 1"])
