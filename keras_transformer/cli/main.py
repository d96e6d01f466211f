"""The command group. Other packages add to it through entry points."""

from importlib.metadata import entry_points

import click

from keras_transformer import __version__
from keras_transformer.cli.check import check
from keras_transformer.cli.compare import compare
from keras_transformer.cli.evaluate import evaluate
from keras_transformer.cli.export import export
from keras_transformer.cli.import_ import import_
from keras_transformer.cli.promote import promote
from keras_transformer.cli.prune import prune
from keras_transformer.cli.rollback import rollback
from keras_transformer.cli.train import train
from keras_transformer.cli.translate import translate
from keras_transformer.cli.versions import versions


@click.group(
    commands=[
        check,
        train,
        translate,
        evaluate,
        compare,
        import_,
        export,
        versions,
        promote,
        rollback,
        prune,
    ]
)
@click.version_option(__version__, prog_name="keras-transformer")
def main() -> None:
    """From parallel text to a served Transformer.

    Exit status: 0 done, 2 bad input or config, 3 trained but refused by the gate.
    """


for group in ("keras_transformer.commands", "keras_transformer.serving_commands"):
    for entry_point in entry_points(group=group):
        main.add_command(entry_point.load(), entry_point.name)
