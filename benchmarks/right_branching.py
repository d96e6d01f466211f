"""The F1 of trees that always branch to the right, with the label that does best on validation."""

import click

from benchmarks.race import print_table
from keras_transformer.evaluation.brackets import BracketF1
from keras_transformer.evaluation.metric import EvaluationSet
from keras_transformer.stages.job import load_corpus

LABELS = "NP", "VP", "PP", "S"
COLUMNS = "parser", "validation F1", "test F1"


def right_branching(sentence: str, label: str) -> str:
    *words, last = (f"(X {word})" for word in sentence.split())
    labels = ["S", *[label] * len(words)]
    opened = "".join(f"({each} {word} " for each, word in zip(labels, words, strict=False))
    return f"(ROOT {opened}{last}{')' * len(words)})"


@click.command(help=__doc__)
@click.option("--config", default="gum_parsing", show_default=True)
@click.option("--data", required=True)
def main(config: str, data: str) -> None:
    corpus = load_corpus(config, data)
    splits = {"validation": list(corpus.validation), "test": list(corpus.test)}

    def f1(split: str, label: str) -> float:
        outputs = [right_branching(pair.source, label) for pair in splits[split]]
        return BracketF1().score(outputs, EvaluationSet.of(splits[split]))

    label = max(LABELS, key=lambda label: f1("validation", label))
    scores = (f"{f1(split, label):.2f}" if splits[split] else "" for split in splits)
    print_table(f"S on top, and {label} below", COLUMNS, [("right-branching trees", *scores)])


if __name__ == "__main__":
    main()
