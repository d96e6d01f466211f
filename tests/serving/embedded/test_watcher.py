import shutil

from keras_transformer.export.warmup import write_warmup
from keras_transformer.inference.loading import load_engine
from keras_transformer.inference.signature_tensors import predict_request
from publishing import publish
from serving.embedded.watcher import VersionWatcher


def test_a_version_is_served_only_once_it_is_whole_and_answers(saved_model, tmp_path, caplog):
    publish(saved_model, tmp_path, 1)
    watcher = VersionWatcher(tmp_path, load_engine)
    (tmp_path / "2").mkdir()
    watcher.refresh()
    watcher.refresh()
    assert caplog.text.count("Still serving version 1") == 1

    shutil.copytree(saved_model, tmp_path / "2", dirs_exist_ok=True)
    write_warmup(tmp_path / "2", [predict_request("", "greedy", {"text": [b"\xff"]})])
    watcher.refresh()
    assert "greedy answers its warm-up request with the error" in watcher.broken.cause
    assert watcher.current.number == 1

    write_warmup(tmp_path / "2", [predict_request("", "greedy", {"text": [b"A dog."]})])
    watcher.refresh()
    assert (watcher.current.number, watcher.broken) == (2, None)

    watcher.current.signatures_used.add("score")
    publish(saved_model, tmp_path, 3)
    watcher.refresh()
    assert watcher.current.signatures_used == {"serving_default", "greedy", "score"}
