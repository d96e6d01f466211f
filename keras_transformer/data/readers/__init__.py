"""One reader for each format of parallel text. Each streams `Row`s."""
