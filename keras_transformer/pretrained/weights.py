"""A checkpoint's tensors as our model's weights. Each must be used, or be known to do nothing."""

from typing import TYPE_CHECKING

import numpy as np

from keras_transformer.config.architecture import TransformerConfig
from keras_transformer.errors import InputError
from keras_transformer.pretrained.family import Array, Correspondence, Family
from keras_transformer.pretrained.repository import CONFIG_FILE, Repository

if TYPE_CHECKING:
    from keras_transformer.model import Transformer

# T5 has 128 rows beyond its pieces, for the blanks of its pretraining. They are left out.
MAX_SPARE_ROWS = 256
_TABLES = "embedding.table", "output_table"


class StoredWeights:
    def __init__(self, repository: Repository, family: Family, config: TransformerConfig) -> None:
        self._name, self._family, self._config = repository.name, family, config
        self._tensors = repository.read_weights()
        self._tied = [name for name in family.tied_names(config) if name in self._tensors]

    def assign_to(self, model: "Transformer") -> None:
        weights = model.named_weights()
        correspondences = list(self._family.correspondences(self._config))
        assert {each.ours for each in correspondences} == set(weights)
        for each in correspondences:
            weights[each.ours].assign(self._converted(each, tuple(weights[each.ours].shape)))
        self._require_tied()
        self._require_used({each.theirs for each in correspondences})

    def _converted(self, each: Correspondence, shape: tuple[int, ...]) -> Array:
        from keras_transformer.model import VOCABULARY_WEIGHTS

        name = each.theirs
        if name not in self._tensors and self._tied and each.ours in _TABLES:
            name = self._tied[0]  # A file of safetensors has a tied table under only one name.
        if (array := self._tensors.get(name)) is None:
            raise InputError(f"The weights of {self._name} lack {name}.")
        if each.ours in VOCABULARY_WEIGHTS:
            array = np.ravel(array) if each.ours == "output_bias" else np.atleast_1d(array)
            array = array[: shape[0]] if len(array) <= shape[0] + MAX_SPARE_ROWS else array
        expected = shape[::-1] if each.ours.endswith("kernel") else shape
        if array.shape != expected:
            raise InputError(
                f"In {self._name}, {name} has the shape {array.shape}, and "
                f"{CONFIG_FILE} and the vocabulary call for {expected}."
            )
        with np.errstate(over="ignore"):
            array = self._family.to_ours(array, each, self._config.d_model)
        if not np.isfinite(array).all():
            raise InputError(f"In {self._name}, {name} has values that are NaN or infinite.")
        return array

    def _require_tied(self) -> None:
        for name in self._tied[1:]:
            if not np.array_equal(self._tensors[name], self._tensors[self._tied[0]]):
                raise InputError(
                    f"In {self._name}, {name} differs from {self._tied[0]}, and {CONFIG_FILE} "
                    "makes them one table."
                )

    def _require_used(self, used: set[str]) -> None:
        unused = [
            name
            for name in sorted(self._tensors.keys() - used - set(self._tied))
            if not self._family.is_redundant(name, self._tensors[name], self._config)
        ]
        if unused:
            more = f" and {len(unused) - 1:,} more" if unused[1:] else ""
            raise InputError(
                f"The weights of {self._name} have {unused[0]}{more}, which the model in its "
                f"{CONFIG_FILE} would not use."
            )
