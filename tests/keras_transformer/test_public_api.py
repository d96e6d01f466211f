import inspect
import re

import pytest

import keras_transformer as kt
from serving.client import Client

LAYERS = {name: getattr(kt.layers, name) for name in kt.layers.__all__}
METHODS = {
    kt.Tokenizer: "train load save encode decode",
    kt.Transformer: "call",
    kt.TransformerConfig: "preset",
    kt.Translator: "from_preset translate attention export",
    kt.layers.TiedEmbedding: "logits",
    Client: "__init__ translate n_best sample score align",
}
PUBLIC = {
    **{name: getattr(kt, name) for name in set(kt.__all__) - {"layers", "InputError"}},
    **LAYERS,
    **{f"{name}.call": layer.call for name, layer in LAYERS.items() if inspect.isclass(layer)},
    **{
        f"{owner.__name__}.{name}": owner if name == "__init__" else getattr(owner, name)
        for owner, names in METHODS.items()
        for name in names.split()
    },
}


def arguments(public):
    if public is kt.TransformerConfig:  # The config's page has those that it inherits.
        return set(public.__annotations__) & set(public.model_fields)
    function = public.__init__ if inspect.isclass(public) else public
    if function.__module__.startswith("keras."):
        return set()
    return set(inspect.signature(function).parameters) - {"self", "kwargs"}


@pytest.mark.parametrize("name", sorted(PUBLIC))
def test_it_documents_its_arguments(name):
    documented = re.findall(r"(?m)^ +\**(\w+): ", PUBLIC[name].__doc__)
    assert arguments(PUBLIC[name]) <= set(documented)
