"""What `compare` prints: one report, as JSON or as text."""

from collections.abc import Iterator, Sequence
from typing import Any

from keras_transformer.evaluation.comparison import COMPARED_FAULTS, Comparison
from keras_transformer.evaluation.latency import Latency

SIDES = "a", "b"


def build_report(
    names: Sequence[str],
    versions: Sequence[list[int]],
    comparison: Comparison,
    latencies: Sequence[Latency],
) -> dict[str, Any]:
    """`versions` are a server's that answered. `latencies` is empty if no sentence was timed."""
    models = {
        side: {
            "model": names[index],
            "versions": versions[index],
            "faults": {fault: comparison.faults[index][fault] for fault in COMPARED_FAULTS},
            "latency": latencies[index]._asdict() if latencies else None,
        }
        for index, side in enumerate(SIDES)
    }
    return {
        "sentences": comparison.sentences,
        "changed": comparison.changed,
        "chrf": comparison.chrf,
        "timed": len(comparison.latency_texts.sample),
        **models,
        "new_faults": dict(comparison.new_faults),
        "most_changed": [
            {"line": change.line, "chrf": change.chrf, "source": change.source}
            | {
                side: {"text": output.text, "fault": ", ".join(output.faults) or None}
                for side, output in zip(SIDES, change.outputs, strict=True)
            }
            for change in comparison.most_changed
        ],
    }


def report_lines(report: dict[str, Any]) -> Iterator[str]:
    """They hold users' text as it came."""
    a, b = (report[side] for side in SIDES)
    changed, sentences = report["changed"], report["sentences"]
    for side in SIDES:
        versions = " and ".join(f"version {number}" for number in report[side]["versions"])
        yield f"{side.upper()}  {report[side]['model']}  {versions}".rstrip()
    yield ""
    yield (
        f"{changed:,} of {sentences:,} outputs changed ({changed / sentences:.1%}). "
        f"chrF of B against A: {report['chrf']:.1f}"
    )
    yield ""
    yield _row("Faults", "A", "B", "first lines where only B has it" * bool(report["new_faults"]))
    for fault in COMPARED_FAULTS:
        lines = " ".join(map(str, report["new_faults"].get(fault, [])))
        yield _row(f"  {fault}", f"{a['faults'][fault]:,}", f"{b['faults'][fault]:,}", lines)
    if report["timed"]:
        yield ""
        yield _row("Latency in ms", "A", "B", f"of {report['timed']} sent one at a time")
        for label, key in (("median", "median_ms"), ("95th percentile", "p95_ms")):
            yield _row(f"  {label}", f"{a['latency'][key]:,.1f}", f"{b['latency'][key]:,.1f}")
    if report["most_changed"]:
        yield ""
        yield "Most changed"
    for change in report["most_changed"]:
        faults = (f", {s.upper()}: {change[s]['fault']}" for s in SIDES if change[s]["fault"])
        yield f"  line {change['line']}, chrF {change['chrf']:.1f}{''.join(faults)}"
        yield f"    source  {change['source']}"
        for side in SIDES:
            yield f"    {side.upper()}       {change[side]['text']}".rstrip()


def _row(label: str, a: str, b: str, note: str = "") -> str:
    return f"{label:<18}{a:>10}{b:>10}   {note}".rstrip()
