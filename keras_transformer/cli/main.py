"""The command group. Other packages add to it through entry points."""

from importlib.metadata import EntryPoint, entry_points
from typing import Any

import click

from keras_transformer import __version__
from keras_transformer.cli.check import check
from keras_transformer.cli.compare import compare
from keras_transformer.cli.evaluate import evaluate
from keras_transformer.cli.export import export
from keras_transformer.cli.import_ import import_
from keras_transformer.cli.process import prepare_process
from keras_transformer.cli.promote import promote
from keras_transformer.cli.prune import prune
from keras_transformer.cli.rollback import rollback
from keras_transformer.cli.train import train
from keras_transformer.cli.translate import translate
from keras_transformer.cli.versions import versions


class _Group(click.Group):
    """It imports another package's command only once the process is prepared for that."""

    def main(self, *arguments: Any, **keywords: Any) -> Any:
        prepare_process()
        return super().main(*arguments, **keywords)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted([*self.commands, *_installed()])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        installed = _installed().get(cmd_name)
        return installed.load() if installed else self.commands.get(cmd_name)


def _installed() -> dict[str, EntryPoint]:
    groups = "keras_transformer.commands", "keras_transformer.later_commands"
    return {each.name: each for group in groups for each in entry_points(group=group)}


@click.group(
    cls=_Group,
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
    ],
)
@click.version_option(__version__, prog_name="keras-transformer")
def main() -> None:
    """From parallel text to a served Transformer.

    Exit status: 0 done, 2 bad input or config, 3 trained but refused by the gate.
    """
