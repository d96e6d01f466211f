import csv
import gzip
import io
import json
from xml.sax.saxutils import escape

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_transformer.config.settings import DataSettings
from keras_transformer.data.reading.corpus_files import Input
from keras_transformer.data.reading.rows import MalformedRow
from keras_transformer.errors import InputError

PAIRS = [("A door, open.", "Eine Tür; offen."), ('Say "two"', "Sag zwei"), ("Three.", "Drei.")]
TSV = 'A door, open.\tEine Tür; offen.\nSay "two"\tSag zwei\nThree.\tDrei.\n'
CSV = '"A door, open.",Eine Tür; offen.\n"Say ""two""",Sag zwei\nThree.,Drei.\n'
SEMICOLONS = 'A door, open.;"Eine Tür; offen."\n"Say ""two""";Sag zwei\nThree.;Drei.\n'


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("readers")

    def read(name, content, **settings):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(Input("train", (str(folder / name),), DataSettings(dir=".", **settings)).rows())

    return read


def as_csv(pairs, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("en", "de"), *pairs])
    return text.getvalue()


def as_json_lines(pairs, nest=lambda fields: fields):
    return "\n".join(json.dumps(nest({"de": de, "en": en})) for en, de in pairs)


def as_parquet(pairs, nest=lambda fields: fields):
    stream, rows = io.BytesIO(), [nest({"en": en, "de": de}) for en, de in pairs]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), stream)
    return stream.getvalue()


def as_tmx(pairs):
    def variant(language, text):
        return f'<tuv xml:lang="{language}"><seg>{escape(text, {chr(13): "&#13;"})}</seg></tuv>'

    units = "\n".join(f"<tu>{variant('de-DE', de)}{variant('EN', en)}</tu>" for en, de in pairs)
    return f"<tmx><body>\n{units}\n</body></tmx>"


def hugging_face(fields):
    return {"id": 1, "translation": fields}


@pytest.mark.parametrize(
    ("name", "content", "settings"),
    [
        ("a.tsv", TSV, {}),
        ("a.tsv", f"\ufeffSource\tTarget\n{TSV}\t\n\n".replace("\n", "\r\n"), {}),
        ("a.tsv", as_csv(PAIRS, "\t"), {"quoted": True}),
        ("a.tsv", f"English\tGerman\n{TSV}", {"header": True}),
        (
            "a.tsv",
            f"English\tGerman\n{TSV}",
            {"source_column": "english", "target_column": "German"},
        ),
        (
            "a.tsv",
            "".join(f"7\t{de}\t{en}\n" for en, de in PAIRS),
            {"source_column": 3, "target_column": 2},
        ),
        (
            "a.tsv",
            "id\tscore\tEnglish\tGerman\n" + "".join(f"7\t0.5\t{en}\t{de}\n" for en, de in PAIRS),
            {"source_column": 3, "target_column": 4},
        ),
        ("a.txt", as_csv(PAIRS, "\t").encode("utf-16"), {"encoding": "utf-16", "quoted": True}),
        (
            "a.csv",
            as_csv(p[::-1] for p in PAIRS).replace("en,de", "Deutsch (de-DE),English [en]"),
            {},
        ),
        ("a.tmx", as_tmx(PAIRS).replace("Sag ", "Sag<ph>\n</ph>"), {}),
        ("a.tmx", as_tmx(PAIRS).replace("; ", ';<ph>&lt;mq:ch val="&#10;" /&gt;</ph>'), {}),
        ("a.tmx", as_tmx(PAIRS).replace("Sag ", "Sag<ept>&lt;/li&gt;</ept>"), {}),
        ("a.tmx", as_tmx(PAIRS).replace("offen", r"of<ph>\-</ph>fen"), {}),
        ("a.csv", CSV, {}),
        ("a.csv", as_csv(pair[::-1] for pair in PAIRS).replace("en,de", "de-DE,en_US"), {}),
        ("a.csv", as_csv(PAIRS[:2]) + "de,en\nDrei.,Three.\n", {}),
        ("a.csv", SEMICOLONS, {}),
        ("a.csv", f"My corpus, June;\n;\n EN ;De\n{SEMICOLONS};\n;;\n", {}),
        ("a.csv", f"sep=;\nen;de\n{SEMICOLONS}".encode("cp1252"), {"encoding": "cp1252"}),
        ("a.csv", as_csv(PAIRS[:1]) + as_csv(PAIRS[1:]), {}),
        ("a.csv", as_csv(PAIRS).replace("door, ", "door,\r\n"), {}),
        ("a.csv", as_csv(PAIRS, "|"), {"delimiter": "|"}),
        ("a.CSV.GZ", gzip.compress(CSV.encode()), {}),
        ("a.jsonl", as_json_lines(PAIRS) + "\n\n", {}),
        ("a.jsonl", as_json_lines(PAIRS, hugging_face), {}),
        ("a.parquet", as_parquet(PAIRS, hugging_face), {}),
        ("a.parquet.gz", gzip.compress(as_parquet(PAIRS)), {}),
        ("a.csv", "en,de,note\n" + CSV.replace("\n", ",\n"), {}),
        ("a.tmx", as_tmx(PAIRS).encode("utf-16"), {}),
        ("a.tmx", as_tmx(PAIRS).replace("Sag ", 'Sag<ph type="lb">&lt;br/&gt;</ph>'), {}),
        ("a.tmx", as_tmx(PAIRS).replace("Sag ", r"Sag<ph>{\line}</ph>"), {}),
        ("a.tmx", as_tmx(PAIRS).replace("Drei", "<bpt>&lt;b&gt;</bpt><hi>Dr</hi>ei<ph>1</ph>"), {}),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 15 else "",
)
def test_every_format_gives_the_same_pairs(read, name, content, settings):
    assert [row[:2] for row in read(name, content, **settings)] == PAIRS


SENTENCES = st.text(
    st.sampled_from("\t\r\"',;|\\<&\x85\u2028\xa0 a한🙂"), min_size=1, max_size=12
).filter(lambda text: text == text.strip())


@given(st.lists(st.tuples(SENTENCES, SENTENCES), min_size=1, max_size=5))
def test_any_sentence_survives_any_format(read, pairs):
    for name, content in (
        ("a.csv", as_csv(pairs)),
        ("a.csv", as_csv(pairs, ";")),
        ("a.jsonl", as_json_lines(pairs)),
        ("a.parquet", as_parquet(pairs)),
        ("a.tmx", as_tmx(pairs)),
    ):
        assert [row[:2] for row in read(name, content)] == pairs


@given(st.lists(st.tuples(SENTENCES, SENTENCES), min_size=1, max_size=5))
def test_any_sentence_survives_aligned_files_and_tsv(read, tmp_path_factory, pairs):
    paths = [tmp_path_factory.getbasetemp() / f"aligned.{language}" for language in ("en", "de")]
    for path, side in zip(paths, zip(*pairs, strict=True), strict=True):
        path.write_bytes("".join(f"{sentence}\r\n" for sentence in side).encode())
    rows = Input("train", tuple(map(str, paths)), DataSettings(dir=".")).rows()
    assert [row[:2] for row in rows] == pairs

    pairs = [tuple(side.replace("\t", "-") for side in pair) for pair in pairs]
    table = "".join(f"{source}\t{target}\n" for source, target in [("en", "de"), *pairs])
    assert [row[:2] for row in read("a.tsv", table, quoted=False)] == pairs


@pytest.mark.parametrize("dialogue", [('"Go."', '"Why?"'), ('"Go.""Why?"', '"Geh." "Warum?"')])
def test_one_line_of_dialogue_does_not_make_a_tsv_quoted(read, dialogue):
    rows = read("a.tsv", "\t".join(dialogue) + f"\n{TSV}")
    assert [row[:2] for row in rows] == [dialogue, *PAIRS]


def test_a_code_adds_no_space_to_a_script_without_any(read):
    (row,) = read("a.tmx", as_tmx([("a", "蓋をX閉じる")]).replace("X", "<ph>1</ph>"))
    assert row.target == "蓋を閉じる"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", TSV.replace("Sag ", "Sag\t")),
        ("a.tsv", TSV.encode().replace(b"Sag", b"S\xe4g")),
        ("a.tsv", TSV.replace("Sag", "S" * 250_000)),
        ("a.jsonl", as_json_lines(PAIRS).replace('"Sag', "Sag")),
        ("a.jsonl", as_json_lines(PAIRS).replace('"Sag zwei"', "2")),
        ("a.tmx", as_tmx(PAIRS).replace("Sag", "S&#x1E;ag")),
        ("a.tmx", as_tmx(PAIRS).replace("Sag", "S\x0bag").encode("utf-16")),
        # The reference lies across the end of the first block.
        (
            "a.tmx",
            as_tmx(PAIRS).replace("Sag", " " * (2**16 - 2 - as_tmx(PAIRS).index("Sag")) + "&#30;"),
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 15 else "",
)
def test_a_malformed_row_names_the_setting_that_drops_it_alone(read, name, content):
    with pytest.raises(InputError, match=r"line [23]: .*data\.skip_malformed = true"):
        read(name, content)
    first, malformed, last = read(name, content, skip_malformed=True)
    assert ([first[:2], last[:2]], type(malformed)) == (PAIRS[::2], MalformedRow)


def test_a_row_knows_the_line_where_it_starts(read):
    rows = read("a.csv", 'en,de\n\n"a\nb",c\nd,\n')
    assert rows == [("a b", "c", 3), ("d", "", 5)]
    assert [row.line for row in read("a.tmx", as_tmx(PAIRS))] == [2, 3, 4]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tsv", f"{TSV}a\tb\tc\n", r"line 4: 3 cells between '\\t'.*data.quoted"),
        ("a.tsv", as_csv(PAIRS, "\t"), "line 3: a cell is quoted as a spreadsheet would"),
        ("a.tsv", f"English\tGerman\n{TSV}", "line 1: .* could be a header or a pair"),
        (
            "a.tsv",
            "id\tenglish\tgerman\n1\ta\tb\n",
            "line 1: the columns id, english.*source_column",
        ),
        ("a.csv", f"en,de\n{CSV}One, two,Eins\n", "line 5: 3 cells"),
        ("a.csv", "en,de,note\na,b,\nOne, two,Eins,\n", "line 3: 4 cells"),
        ("a.csv", "en,de,note\nOne, two,Eins,\na,b,\n", "line 2: 4 cells"),
        ("a.csv", f'en,de\n{CSV}"Open,Offen\na,b\n', "line 5: a quote is not closed"),
        ("a.tsv", f'{TSV}a\t"b\nc"\n', "line 5: a cell is quoted as a spreadsheet would"),
        ("a.tsv", "a;b\n", "line 1: no row has two cells.*data.delimiter"),
        ("a.csv", "a b, c; d.\ne f, g; h.\n", "more than one delimiter fits"),
        ("a.csv", CSV.encode("cp1252"), "line 1: not utf-8 text.*data.encoding"),
        ("a.jsonl", '{"en": "a", "de": "b"}\n{"en": "a",\n', "line 2: not JSON"),
        ("a.jsonl", "[" * 50_000, "line 1: not JSON: it is nested too deeply"),
        ("a.jsonl", '{"en": "a", "fr": "b"}', r"line 1: the keys \(en, fr\)"),
        ("a.jsonl", '{"en": "a", "de": ["b"]}', "line 1: a sentence must be a string"),
        ("a.jsonl", r'{"en": "a", "de": "\ud800"}', "line 1: .*surrogate"),
        ("a.parquet", "text", "does not read as Parquet"),
        ("a.tmx", as_tmx(PAIRS)[:-9], "line 5: not valid XML"),
        ("a.tmx", as_tmx(PAIRS).replace("de-DE", "fr"), "Its languages are: en, fr"),
        ("a.tmx", '<!DOCTYPE a [<!ENTITY b "c">]><a/>', "line 1: it has the entity b"),
        ("a.tmx", '<!DOCTYPE a SYSTEM "a.dtd"><a>T&uuml;r</a>', "line 1: it has the entity uuml"),
        ("a.tsv", 'A.\t"B, c."\n' * 3, "line 1: a cell is quoted"),
        ("a.csv", f"German source text,English source text\n{CSV}", "could be a header"),
        ("a.csv", f"Français (fr-FR),English (en-US)\n{CSV}", "could be a header"),
        ("a.tsv", f'"en"\t"de"\n{TSV}', "line 1: a cell is quoted"),
        ("a.tsv", '"A."\t"B."\n' * 3, "line 1: a cell is quoted"),
        ("a.txt", TSV.encode("utf-16"), "line 1: not utf-8 text, but utf-16. Set data.encoding"),
        ("a.tmx", f"<tmx>\n<!--{'a' * 5_000_000}--></tmx>", "line 2: a comment or tag is over"),
        ("a.tmx", "<a>" * 101, "nested more than 100 deep"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 15 else "",
)
def test_a_bad_or_ambiguous_file_is_named_with_its_line_and_cause(read, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(name, content)
