"""Finding users' files, and reading pairs from them. `formats.py` lists the readers."""
