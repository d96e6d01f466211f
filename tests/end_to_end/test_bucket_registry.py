"""Versions in a bucket: the registry's rules hold there, and no reader meets half a version."""

import itertools
from pathlib import Path

import pytest
from click.testing import CliRunner

import keras_transformer as kt
from keras_transformer.cli.main import main
from keras_transformer.errors import InputError, StoreError
from keras_transformer.inference.loading import find_saved_model, load_engine
from keras_transformer.registry.integrity import find_damage
from keras_transformer.registry.registry import Registry
from keras_transformer.registry.versions import list_versions
from keras_transformer.storage import mirror, object_store
from processes import Command
from publishing import roll_back
from serving.embedded.watcher import VersionWatcher


@pytest.fixture
def release(bucket, tmp_path):
    (tmp_path / "model/variables").mkdir(parents=True)
    (tmp_path / "model/saved_model.pb").write_text("graph")

    def release(name, replacing, **options):
        (tmp_path / "model/variables/variables.index").write_text(name)
        fields = {"model_id": name, "weights_id": name}
        return afresh(bucket).release(tmp_path / "model", replacing, **fields, **options)

    return release


def afresh(bucket):
    """The registry as another machine finds it."""
    mirror.discard(mirror.local_path(bucket))
    return Registry(f"{bucket}/models/translator")


def states(releases):
    return [(each.manifest.model_id, each.state) for each in releases]


def invoke(*words, **keywords):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False, **keywords)


@pytest.mark.parametrize("bucket", ["s3", "gs"], indirect=True)
def test_canaries_rollbacks_and_pruning_outlast_the_process(bucket, release):
    release("a", 0)
    release("b", 1, canary=True)
    afresh(bucket).promote(check=lambda model: None)
    roll_back(afresh(bucket).versions)
    assert states(afresh(bucket).history()) == [
        ("a", "replaced"),
        ("b", "withdrawn"),
        ("a", "served"),
    ]
    assert not list_versions(afresh(bucket).canary_folder)
    assert [find_damage(each.path) for each in afresh(bucket).canaries()] == [None]

    afresh(bucket).prune(keep=1)
    assert object_store.list_folders(f"{bucket}/models/translator") == ["3"]
    for address in ("models", "models/translator", "models/translator/3/"):
        mirror.discard(mirror.local_path(bucket))
        assert (
            find_saved_model(f"{bucket}/{address}") / "variables/variables.index"
        ).read_text() == "a"
    assert not [each for each in object_store.list_objects(bucket) if "/uploads/" in each]


def release_elsewhere(arguments):
    model, versions = arguments
    Registry(versions).release(Path(model), 1, model_id="theirs")


@pytest.mark.parametrize("bucket", ["s3", "gs"], indirect=True)
def test_of_two_releases_at_once_only_one_wins(bucket, release, tmp_path, monkeypatch):
    release("a", 0)
    create, words = object_store.create, (tmp_path / "model", f"{bucket}/models/translator")

    def overtaken(*arguments):
        (tmp_path / "model/variables/variables.index").write_text("theirs")
        entry = "test_bucket_registry:release_elsewhere"
        Command(*words, entry=entry, environment=bucket.environment).succeed()
        return create(*arguments)

    monkeypatch.setattr(object_store, "create", overtaken)
    with pytest.raises(InputError, match="Another version appeared"):
        release("ours", 1)
    assert states(afresh(bucket).history()) == [("a", "replaced"), ("theirs", "served")]
    assert find_damage(afresh(bucket).history()[-1].path) is None


def test_a_release_that_is_cut_off_anywhere_is_whole_or_absent(bucket, release, monkeypatch):
    release("first", 0)
    outcomes = set()
    for allowed in itertools.count(step=2):
        served, calls = afresh(bucket).history()[-1].number, itertools.count()

        def cut_off(function, calls=calls, allowed=allowed):
            def call(*arguments):
                if next(calls) >= allowed:
                    raise StoreError("It does not answer.")
                return function(*arguments)

            return call

        with monkeypatch.context() as patch:
            for name in ("write", "create", "copy", "delete"):
                patch.setattr(object_store, name, cut_off(getattr(object_store, name)))
            try:
                release(f"model {allowed}", served)
                break
            except StoreError:
                pass
        at_once = afresh(bucket).history()[-1]
        assert find_damage(at_once.path) is None
        afresh(bucket).tidy()
        later = afresh(bucket).history()[-1]
        assert find_damage(later.path) is None
        outcomes.add((at_once.number - served, later.number - served))
    assert outcomes == {(0, 0), (0, 1), (1, 1)}


def test_commands_and_servers_take_a_buckets_versions(bucket, saved_model, loaded, tmp_path):
    models, copies = f"{bucket}/models", tmp_path / "copies"
    afresh(bucket).release(saved_model, 0)
    watcher = VersionWatcher(afresh(bucket).versions, load_engine)
    object_store.write(f"{models}/translator/2/variables/variables.index", b"half")
    watcher.refresh()
    assert (watcher.current.number, watcher.broken) == (1, None)
    assert invoke("follow", "--model", models, "--output", copies, "--once").exit_code == 0
    assert list(list_versions(copies / "translator")) == [1]

    for replacing in (1, 2):
        Registry(f"{models}/translator").release(saved_model, replacing)
        assert invoke("follow", "--model", models, "--output", copies, "--once").exit_code == 0
    watcher.refresh()
    assert watcher.current.number == 3
    assert list(map(find_damage, list_versions(copies / "translator").values())) == [None] * 2
    mirror.discard(mirror.local_path(bucket))
    translated = invoke("translate", "--model", models, input="A dog.\n").stdout
    assert translated == f"{loaded.translate(['A dog.'])[0].text}\n"
    assert "version 3  served" in invoke("versions", "--model", models).stdout
    assert (
        f"{bucket}/other does not exist" in invoke("versions", "--model", f"{bucket}/other").stderr
    )


@pytest.mark.parametrize("bucket", ["s3", "gs"], indirect=True)
def test_a_corpus_is_read_from_a_bucket(bucket, corpus, monkeypatch):
    for path in Path(corpus.files.location).iterdir():
        object_store.write(f"{bucket}/my corpus ü/{path.name}", path)
    monkeypatch.setattr(object_store, "_BLOCK_BYTES", 50_000)
    assert list(kt.load_corpus("demo", f"{bucket}/my corpus ü").train) == list(corpus.train)


def test_follow_keeps_to_the_versions_that_it_began_with(bucket, release, tmp_path):
    release("a", 0)
    Registry(f"{bucket}/other/translator").release(tmp_path / "model", 0, model_id="b")
    words = "follow", "--output", tmp_path / "copies", "--once", "--model"
    assert invoke(*words, f"{bucket}/models").exit_code == 0
    assert "follows other versions" in invoke(*words, f"{bucket}/other").stderr

    for address in object_store.list_objects(f"{bucket}/models"):
        object_store.delete(address)
    release("another first", 0)
    assert "no longer what was copied" in invoke(*words, f"{bucket}/models").stderr


def test_the_empty_objects_that_stand_for_folders_are_no_files(bucket, release, minio):
    release("a", 0)
    for key in ("models/translator/", "models/translator/1/variables/", "empty/"):
        minio.put_empty(bucket, key)
    assert [find_damage(each.path) for each in afresh(bucket).history()] == [None]
    assert not object_store.list_objects(f"{bucket}/empty")


@pytest.mark.parametrize("place", ["models/translator/4", "models/translator-records/changes/x"])
def test_no_output_goes_among_a_buckets_versions(bucket, release, place):
    release("a", 0)
    words = "bulk", "--model", f"{bucket}/models/translator/1", "--input", __file__, "--output"
    assert "keep for themselves" in invoke(*words, f"{bucket}/{place}").stderr
    assert "starts with s3:// or gs://" in invoke(*words, "s3a://bucket/parts").stderr


def test_an_object_that_is_replaced_is_never_read_in_part(bucket):
    for size in (10, 2**24):
        object_store.write(f"{bucket}/x", b"a" * size)
        with object_store.open_object(f"{bucket}/x") as stream:
            object_store.write(f"{bucket}/x", b"b")
            if size == 10:
                assert stream.read() == b"a" * size
            else:
                with pytest.raises(StoreError, match="changed while it was read"):
                    stream.read()
