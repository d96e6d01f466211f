"""The first stage of a run on several machines."""

from keras_transformer.cli.screen import Screen
from keras_transformer.config.tf_config import find_place


def join_machines(screen: Screen) -> None:
    """TensorFlow can join a cluster only before its first op, and so before the data stages."""
    from keras_transformer.training.strategy import mirrored_strategy

    if (machines := find_place().machines) > 1:
        screen.say(f"Waiting for the {machines} machines in TF_CONFIG", "dim")
        with screen.stage("join") as stage:
            stage.summary = f"{mirrored_strategy().num_replicas_in_sync} replicas"
