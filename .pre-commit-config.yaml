# These run the tools in .venv, so their versions are the lock's. `make install` builds it.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --fix --force-exclude
        language: system
        types_or: [python, jupyter]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format --force-exclude
        language: system
        types_or: [python, jupyter]
      - id: config-reference
        name: config reference
        entry: .venv/bin/python docs/config_reference.py
        language: system
        files: ^(keras_transformer/config/|docs/(reference/)?config)
        pass_filenames: false
