"""The first stage of a run on several machines."""

import signal

from keras_transformer.cli.screen import Screen
from keras_transformer.config.tf_config import find_place
from keras_transformer.training.roll_call import roll_call


def join_machines(screen: Screen) -> None:
    """TensorFlow can join a cluster only before its first op, and so before the data stages."""
    from keras_transformer.training.strategy import mirrored_strategy

    if (place := find_place()).machines == 1:
        return
    screen.say(f"Waiting for the {place.machines} machines in TF_CONFIG", "dim")
    with screen.stage("join") as stage:
        roll_call(place)
        stage.summary = f"{mirrored_strategy().num_replicas_in_sync} replicas"
        # TensorFlow has just put a handler in the place of ours, and one that only logs.
        signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGTERM))
