"""The models that a config names: found, checked against it, and given names that cannot change."""

from collections.abc import Sequence
from pathlib import Path

from keras_transformer.config.architecture import Architecture, TransformerConfig
from keras_transformer.config.languages import Languages, same_language
from keras_transformer.config.loading import recipe_names, written_sizes
from keras_transformer.config.problems import ConfigSource
from keras_transformer.config.settings import MIN_VOCABULARY_SIZE, Config, VocabularySettings
from keras_transformer.data.reading.corpus_files import CorpusFiles
from keras_transformer.errors import InputError
from keras_transformer.inference.loading import find_saved_model, read_description
from keras_transformer.pretrained.importing import Pretrained
from keras_transformer.pretrained.repository import Repository, is_pretrained
from keras_transformer.registry.integrity import require_complete_files
from keras_transformer.registry.manifest import Manifest, read_manifest
from keras_transformer.storage.mirror import local_path, location_of
from keras_transformer.storage.workdir import Workdir
from keras_transformer.synthesis.corpus import synthetic_corpora
from keras_transformer.tasks import TASKS, task_named

_MODEL_SETTINGS = "train.init_from", "back_translation.model", "distillation.teacher"


def with_models(
    config: Config, sources: Sequence[ConfigSource] = (), download: bool = False
) -> Config:
    """The config with each model as a commit on the Hub, or as the full path of one model.

    It also gets the sizes of `init_from`. With `download`, a model on the Hub has its weights
    fetched now, while their progress can show.
    """
    forward = config.data.languages
    for setting in _MODEL_SETTINGS:
        table, _, key = setting.partition(".")
        languages = forward.reversed() if table == "back_translation" else forward
        if not config.setting(setting) or table not in ("train", *config.synthetic):
            continue
        name, architecture = _find(config, setting, languages)
        pinned = getattr(config, table).model_copy(update={key: name})
        config = config.model_copy(update={table: pinned})
        if table == "train":
            config = _with_base_architecture(config, architecture, name, written_sizes(sources))
        if download and is_pretrained(name):
            Repository(name).weights_files()
    return config


def with_same_start(config: Config, named: Config, workdir: Workdir, files: CorpusFiles) -> Config:
    """A config may name its own work folder, and a rerun must not learn from its own release.

    So if the served version learned from an earlier one on these very files, that one stays the
    model. `named` is the config before `with_models`.
    """
    own = [each.resolve() for each in (workdir.root, workdir.versions, workdir.versions.parent)]
    for setting in _MODEL_SETTINGS:
        table, _, key = setting.partition(".")
        if (
            not config.setting(setting)
            or local_path(named.setting(setting) or "").resolve() not in own
        ):
            continue
        served = read_manifest(local_path(config.setting(setting)))
        start = local_path(served.setting(table, key) or "")
        checksums = files.checksums()
        for corpus in synthetic_corpora(config):
            checksums |= corpus.checksums()
        if sorted(served.data_checksums.values()) != sorted(checksums.values()):
            continue
        earlier = (workdir.versions / start.name).resolve()  # The folder may have been moved.
        made_by = served.synthetic_data.get(table, {}).get("model_id", served.base_model_id)
        if made_by and read_manifest(earlier).model_id == made_by:
            pinned = getattr(config, table).model_copy(update={key: location_of(earlier)})
            config = config.model_copy(update={table: pinned})
        elif start == earlier:
            raise InputError(
                f"{setting}: the served version has learned these very files, starting from "
                f"version {start.name}, which is gone. To go on all the same, name "
                f"{config.setting(setting)}."
            )
    return config


def _find(config: Config, setting: str, needed: Languages) -> tuple[str, TransformerConfig]:
    name = config.setting(setting)
    try:
        if is_pretrained(name):
            pretrained = Pretrained(name, *needed)
            name, manifest = pretrained.repository.pinned_name, Manifest(**pretrained.manifest)
            architecture = pretrained.config
        else:
            path = find_saved_model(name).resolve()
            name, manifest = location_of(path), read_manifest(path)
            architecture = read_description(path).model
    except InputError as error:
        raise InputError(f"{setting}: {error}{_how_to_make(name)}") from None
    _require_fit(name, manifest, config, setting, needed)
    theirs = manifest.language_pair
    # An export may name no pair of languages, and still the one that it reads.
    reads = manifest.decode and manifest.decode.source_language
    if (
        setting != "train.init_from"
        and not theirs
        and reads
        and same_language(reads, needed.target)
    ):
        raise InputError(f"{name} translates from {reads}, and {setting} must translate {needed}.")
    return name, architecture


def find_candidate(path: Path, config: Config) -> Path:
    """The SavedModel that `release --model` names."""
    if path.suffix == ".keras":
        raise InputError(f"{path} has no vocabulary. Name what `Translator.export` writes of it.")
    model = find_saved_model(path).resolve()
    read_description(model)  # Refuses one that this project did not export.
    require_complete_files(model)
    _require_fit(str(path), read_manifest(model), config, "--model", config.data.languages)
    return model


def _require_fit(
    name: str, manifest: Manifest, config: Config, setting: str, needed: Languages
) -> None:
    if (task := task_named(manifest.task).name) != config.task:
        raise InputError(f"{name} is for task = {task!r}, and this config for {config.task!r}.")
    ours = config.data.languages
    if (theirs := manifest.language_pair) and not theirs.matches(needed):
        why = f"this corpus is {ours}" if needed == ours else f"{setting} must translate {needed}"
        raise InputError(f"{name} translates {theirs}, and {why}.")


def _how_to_make(name: str) -> str:
    """A recipe may name the work folder of another, which has not run yet."""
    path = Path(name)
    is_of_recipe = path.parent.name == "runs" and path.name in recipe_names()
    if is_of_recipe and not Workdir(path).versions.exists():
        return f" `keras-transformer run --config {path.name}` releases a model there."
    return ""


def _with_base_architecture(
    config: Config, base: TransformerConfig, name: str, written: set[str]
) -> Config:
    model = _with_shape_of(base, config.model, name, written)
    if model.position_limit and config.train.max_length > model.position_limit:
        raise InputError(f"{name} has {model.position_limit} positions. Lower train.max_length.")
    vocabulary = VocabularySettings(size=max(base.vocabulary_size, MIN_VOCABULARY_SIZE))
    config = config.model_copy(update={"model": model, "vocabulary": vocabulary})
    require_convertible(config, name)
    return config


def require_convertible(config: Config, where: str) -> None:
    """The export would refuse it too, but only after training."""
    if not config.export.ctranslate2:
        return
    model, reason = config.model, TASKS[config.task].why_not_converted
    if not reason and model.key_width != model.value_width:
        reason = (
            "There, a head's keys and values are equally wide, and here "
            f"d_k = {model.key_width} and d_v = {model.value_width}."
        )
    if reason:
        raise InputError(
            f"{where}: this model cannot be converted to CTranslate2. {reason} "
            "Leave export.ctranslate2 out."
        )


def _with_shape_of(
    base: Architecture, wanted: Architecture, name: str, written: set[str]
) -> Architecture:
    """Refuses the keys that the user has set otherwise than the base model, but for `dropout`."""
    sizes = base.model_dump(include=set(Architecture.model_fields))
    shaped = Architecture.model_validate(sizes | {"dropout": wanted.dropout})
    theirs, ours = (
        _shape(shaped),
        _shape(shaped.model_copy(update=wanted.model_dump(include=written))),
    )
    if differences := [
        f"model.{key} = {theirs[key]}, and the config {ours[key]}"
        for key in theirs
        if theirs[key] != ours[key]
    ]:
        raise InputError(
            f"{name} has {'; '.join(differences)}. Only dropout may differ. Leave the sizes out."
        )
    # As the config wrote it, if that is the same model: the names of its checkpoints depend on it.
    return wanted if _shape(wanted) == theirs else shaped


def _shape(model: Architecture) -> dict[str, object]:
    """The keys of `[model]` that weights depend on, the same however they were written."""
    usual = model.d_model / model.heads
    return model.model_dump(exclude={"dropout", "layers"}) | {
        "encoder_layers": model.encoder_depth,
        "decoder_layers": model.decoder_depth,
        "d_k": None if model.d_k == usual else model.d_k,
        "d_v": None if model.d_v == usual else model.d_v,
    }
