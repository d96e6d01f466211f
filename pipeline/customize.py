"""What the function of `pipeline.customize` gets: the graph's channels, and two ways to add."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import TypeVar

from tfx.dsl.components.base.base_node import BaseNode
from tfx.types import BaseChannel
from tfx.types.standard_artifacts import ModelBlessing

from keras_transformer.config.user_code import blaming, load_function
from keras_transformer.errors import InputError

SETTING = "pipeline.customize"
Node = TypeVar("Node", bound=BaseNode)


@dataclass
class Graph:
    """Its channels can be the inputs of any TFX component.

    Attributes:
        examples: The cleaned pairs, in the splits `train`, `validation` and perhaps `test`.
        statistics: TFDV's statistics of their lengths and scripts.
        model: The SavedModel that would be released.
        blessing: The gate's.
        pushed_model: The Pusher's output. A component that takes it runs after the release.
    """

    examples: BaseChannel
    statistics: BaseChannel
    model: BaseChannel
    blessing: BaseChannel
    pushed_model: BaseChannel
    added: list[BaseNode] = field(default_factory=list, init=False)
    required: list[BaseChannel] = field(default_factory=list, init=False)

    def add(self, component: Node) -> Node:
        """Makes it part of the pipeline, and returns it."""
        if not isinstance(component, BaseNode):
            raise InputError(f"graph.add takes a TFX component, and not {component!r}.")
        self.added.append(component)
        return component

    def require(self, blessing: BaseChannel) -> None:
        """Nothing is released unless this `ModelBlessing` has the property `blessed` = 1."""
        if getattr(blessing, "type", None) is not ModelBlessing:
            raise InputError("graph.require takes a component's output of the type ModelBlessing.")
        if producer_of(blessing) not in (each.id for each in self.added):
            raise InputError(f"pass {producer_of(blessing)} to graph.add before graph.require.")
        self.required.append(blessing)


def producer_of(channel: BaseChannel) -> str:
    return ", ".join(channel.get_data_dependent_node_ids())


def customize(name: str, graph: Graph, own_ids: Collection[str]) -> None:
    """Calls the user's function, and refuses a graph that TFX could not run."""
    function: Callable[[Graph], object] = load_function(name, SETTING)
    with blaming(name, SETTING):
        function(graph)
        known, after_release = set(own_ids), {producer_of(graph.pushed_model)}
        for node in graph.added:
            if node.id in known:
                raise InputError(f"two components are called {node.id}. Rename one with with_id.")
            sources = set(map(producer_of, node.inputs.values())) - {""}
            for missing in sorted(sources - known):
                raise InputError(f"pass {missing} to graph.add before {node.id}, which reads it.")
            known.add(node.id)
            if sources & after_release:
                after_release.add(node.id)
        for late in after_release.intersection(map(producer_of, graph.required)):
            raise InputError(f"the release cannot wait for {late}, which reads pushed_model.")
