from keras_transformer.data.cleaning.overlap import SEEN_FILE
from keras_transformer.registry.corpus_records import corpus_record
from keras_transformer.registry.manifest import extra_asset
from publishing import roll_back


def test_they_follow_a_model_through_its_copies_and_are_pruned_with_the_last(
    registry, exported, tmp_path, play
):
    (tmp_path / SEEN_FILE).write_text("hashes")
    canary = registry.release(exported, 0, tmp_path / SEEN_FILE, canary=True, model_id="first")
    (tmp_path / SEEN_FILE).unlink()
    record = corpus_record(canary, SEEN_FILE)
    play("! b <")
    assert corpus_record(registry.versions / "3", SEEN_FILE) == record
    assert corpus_record(registry.versions / "2", SEEN_FILE) is None
    assert list(tmp_path.rglob(SEEN_FILE)) == [record]
    play("C !")
    registry.prune(keep=2)
    assert record.read_text() == "hashes"
    registry.prune(keep=1)
    assert not record.parent.exists()


def test_an_earlier_formats_version_gives_them_up_before_it_is_copied(registry, play):
    play("a b")
    (held := extra_asset(registry.versions / "1", SEEN_FILE)).write_text("hashes")
    assert corpus_record(registry.versions / "1", SEEN_FILE) == held
    roll_back(registry.versions)
    assert not list(registry.versions.rglob(SEEN_FILE))
    assert corpus_record(registry.versions / "3", SEEN_FILE).read_text() == "hashes"
