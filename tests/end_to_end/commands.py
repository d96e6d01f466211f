"""Every command by its name, those of the other packages too. Any test may import it."""

from keras_transformer.cli.main import main

COMMANDS = {name: main.get_command(None, name) for name in main.list_commands(None)}
