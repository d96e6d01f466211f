"""How commands end: an exit status, and for a failure one line and no traceback."""

from collections import Counter
from typing import Any

import click

from keras_transformer.errors import InputError
from keras_transformer.text.printable import printable
from serving.errors import ServingError

BAD_INPUT = 2
REFUSED = 3


def report_line(name: str, number: int, cause: str) -> None:
    """For a line that failed while the others go on."""
    click.echo(printable(f"Error: {name}, line {number:,}: {cause}."), err=True)


class BadInput(click.ClickException):
    exit_code = BAD_INPUT


class Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if times > 1 and not option.multiple:
                warning = f"{option.opts[0]} is given {times} times, and only the last counts."
                click.echo(f"Warning: {warning}", err=True)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # The reader has seen enough, and click ends quietly.
        except (InputError, ServingError, OSError) as error:
            message = str(error)
            if isinstance(error, OSError) and error.filename:
                message = f"{error.filename}: {error.strerror}."
            raise BadInput(printable(message)) from None
