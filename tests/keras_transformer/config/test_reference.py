import json
import re
from pathlib import Path

import pytest

from keras_transformer.config.settings import Config

REFERENCE = (Path(__file__).parents[3] / "docs/config.md").read_text()


@pytest.mark.parametrize(
    "table", [name for name in Config.model_fields if name not in ("format_version", "task")]
)
def test_the_docs_give_every_key_with_its_default(table):
    section = REFERENCE.partition(f"## `[{table}]`")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| `(\w+)` \| (?:`(.+?)` )?\|", section, re.MULTILINE)
    documented = {key: json.loads(default or "null") for key, default in rows if key != "preset"}
    fields = Config.model_fields[table].annotation.model_fields
    assert documented == {key: field.default for key, field in fields.items()}
