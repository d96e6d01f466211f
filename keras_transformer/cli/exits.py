"""How commands end: an exit status, and for a failure one line and no traceback."""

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
