import pytest

from keras_transformer.evaluation.faults import TranslationFaults


@pytest.mark.parametrize("language", ["de", None])
@pytest.mark.parametrize(
    ("source", "output", "fault"),
    [
        ("The price rose from $15 to £40.", "Der Preis stieg von 15 auf 40 Pfund.", "currency"),
        ("The price rose from $15 to £40.", "Der Preis stieg von 15 Dollar auf 40 £.", None),
        ("The ticket costs 15 dollars.", "Die Fahrkarte kostet uns 15 Euro.", "currency"),
        ("The ticket costs 15 euros.", "Die Fahrkarte kostet uns 15 EUR.", None),
        ("It costs $15 in the US.", "Es kostet in den US 15 neue Euro.", "currency"),
        ("They paid 5 million dollars.", "Sie haben 5 Millionen Euro bezahlt.", "currency"),
        ("The team of 2010 won 3 real cups.", "Das Team von 2010 gewann 3 echte Pokale.", None),
        ("The stone weighs 2 tons.", "Der Stein wiegt über 2 Tonnen.", None),
        ("It leaves at 12:30 a.m.", "Er fährt um 12.30 Uhr ab.", "time"),
        ("It leaves at 12:30 p.m.", "Er fährt um 12.30 Uhr ab.", None),
        ("{g, select, m {He} other {They}} came.", "{g, select, m {Er} other {Sie}} kam.", None),
        ("The wall is 12 feet high.", "Die Mauer ist 12 Meter hoch.", "unit"),
        ("The wall is 12 feet high.", "Die Mauer ist 12 Fuß hoch.", None),
        ("We stopped after 5 km.", "Wir hielten nach 5 Kilometern an.", None),
        ("It arrives at 1:05 a.m.", "Er kommt um 13:05 Uhr an.", "time"),
        ("It arrives at 1:05 p.m.", "Er kommt um 13:05 Uhr an.", None),
        ("It arrives at 8 pm.", "Er kommt um acht Uhr abends an.", None),
    ],
)
def test_a_changed_quantity_is_a_fault(source, output, fault, language):
    found = TranslationFaults(language=language)(source, output)
    assert found == ([f"changed {fault}"] if fault else [])


@pytest.mark.parametrize(
    ("language", "output", "faults"),
    [
        ("fr", "Le mur de 12 pieds coûte 40 livres.", []),
        ("fr", "Le mur de 12 mètres coûte 40 euros.", ["changed currency", "changed unit"]),
        ("ro", "Zidul de 12 picioare costă 40 lire.", []),
    ],
)
def test_names_are_those_of_the_target_language(language, output, faults):
    assert TranslationFaults(language=language)("The 12-foot wall costs £40.", output) == faults
