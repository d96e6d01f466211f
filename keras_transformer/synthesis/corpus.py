"""What `[back_translation]` and `[distillation]` ask for: which text, in which direction."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from more_itertools import spy

from keras_transformer.config.languages import Languages
from keras_transformer.config.section import Section
from keras_transformer.config.settings import (
    AugmentSettings,
    BackTranslationSettings,
    CleanSettings,
    Config,
    DataSettings,
    DecodeSettings,
    DistillationSettings,
    ExportSettings,
    GateSettings,
    SyntheticName,
)
from keras_transformer.data.reading.corpus_files import Input
from keras_transformer.data.reading.formats import ALIGNED, FORMATS, Format, format_of, suffix_of
from keras_transformer.data.reading.lines import read_raw_lines
from keras_transformer.data.reading.rows import Row
from keras_transformer.errors import InputError
from keras_transformer.storage import files


@dataclass(frozen=True)
class TextFile(Input):
    """A sentence on each line. Its rows have no target."""

    language: str

    @property
    def format(self) -> Format:
        return ALIGNED  # It is read as one of two such files is.

    def rows(self) -> Iterator[Row]:
        lines = map(str.strip, read_raw_lines(self.paths[0], self.settings))
        return (Row(line, "", number) for number, line in enumerate(lines, start=1) if line)

    def checked_rows(self, task: str) -> Iterator[Row]:
        first, rows = spy(self.rows())
        if not first:
            raise InputError(f"{self.paths[0]} has no text. It is named in {self.corpus}.text.")
        return rows

    def sides(self) -> list[tuple[str, str]]:
        return [(f"The lines of {self.paths[0]}, in {self.corpus}.text,", self.language)]

    def require_plausible_text(self, sample: Sequence[Row]) -> None:
        super().require_plausible_text(sample)
        if all("\t" in row.source for row in sample):
            raise InputError(
                f"The lines of {self.paths[0]} have tabs, as pairs do. "
                f"{self.corpus}.text takes one side."
            )


class SyntheticCorpus(Section):
    """All that decides its pairs, but for the model. Components take it as JSON."""

    name: SyntheticName
    text: list[str]
    data: DataSettings
    clean: CleanSettings

    @property
    def is_backward(self) -> bool:
        return self.name == "back_translation"

    @property
    def languages(self) -> Languages:
        """The one that the model reads, and the one that it writes."""
        return self.data.languages.reversed() if self.is_backward else self.data.languages

    def row(self, sentence: str, translation: str, line: int) -> Row:
        """With each side where the corpus has its language."""
        if self.is_backward:
            return Row(translation, sentence, line)
        return Row(sentence, translation, line)

    def text_files(self) -> list[TextFile]:
        paths = dict.fromkeys(path for name in self.text for path in self._find(name))
        return [
            TextFile("train", (path,), self.data, self.languages.source, corpus=self.name)
            for path in paths
        ]

    def checksums(self) -> dict[str, str]:
        found = (item for text in self.text_files() for item in text.checksums().items())
        return {f"{self.name}: {path}": checksum for path, checksum in found}

    def locate(self, name: str) -> str:
        """In `data.dir`. A name that fits files beside the config is a full path by now."""
        folder = self.data.dir or ""
        return files.locate(name, os.path.dirname(folder) if format_of(folder) else folder)

    def _find(self, name: str) -> list[str]:
        pattern = self.locate(name)
        if not (found := files.matches(pattern)):
            beside = f", nor {name} beside the config" if pattern != name else ""
            if os.path.isdir(pattern):
                advice = "For a folder's files, add /*."
            elif self.data.dataset and not self.data.dir:
                advice = f"The dataset {self.data.dataset} comes without such text. Pass --data."
            else:
                advice = "Put the text there, or name other files."
            raise InputError(f"{self.name}.text: no file fits {pattern}{beside}. {advice}")
        for path in (each for each in found if suffix_of(each) in FORMATS):
            raise InputError(
                f"{self.name}.text: {path} is a file of pairs. "
                f"Save its {self.languages.source} side as plain text, a sentence on each line."
            )
        for path in found:
            files.require_regular(path)
        return found


def synthetic_corpora(config: Config) -> list[SyntheticCorpus]:
    """Weights and floors are left out, so that changing them translates nothing again."""
    unweighted = {
        name: each.model_copy(update={"weight": None}) for name, each in config.data.corpora.items()
    }
    return [
        SyntheticCorpus(
            name=name,
            text=[table.text] if isinstance(table.text, str) else table.text,
            data=config.data.model_copy(update={"corpora": unweighted}),
            clean=config.clean,
        )
        for name, table in config.synthetic.items()
    ]


def reverse_config(config: Config) -> Config:
    """For the model that back-translates: the same one, trained on the real pairs turned round."""
    data, steps = config.data, config.back_translation.reverse_steps or config.train.max_steps
    # With no more than these, a new setting of the search does not translate all text again.
    of_text = config.decode.model_dump(include={"split_sentences", "protect_spans", "patterns"})
    return config.model_copy(
        update={
            "data": data.model_copy(update={"source": data.target, "target": data.source}),
            "train": config.train.model_copy(update={"max_steps": steps, "callbacks": None}),
            "augment": AugmentSettings(),
            "decode": DecodeSettings(**of_text),
            "gate": GateSettings(metric=config.gate.metric),
            "export": ExportSettings(),
            "back_translation": BackTranslationSettings(),
            "distillation": DistillationSettings(),
        }
    )
