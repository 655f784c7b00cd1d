import bz2
import csv
import gzip
import io
import lzma
import warnings

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tvrepair.errors import InputError, RepairWarning
from tvrepair.io.read import open_table

pytestmark = pytest.mark.filterwarnings("error::tvrepair.errors.RepairWarning")

CLEAN = 'sex,zip,country,pay\nF,01234,NA,1.5\nM,99501,"Köln, DE",20\nF,00501,US,\n'
TABLE = {
    "sex": ["F", "M", "F"],
    "zip": ["01234", "99501", "00501"],
    "country": ["NA", "Köln, DE", "US"],
    "pay": [1.5, 20.0, None],
}


def rewritten(**dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(csv.reader(io.StringIO(CLEAN)))
    return text.getvalue()


FORMS = {
    "clean": CLEAN,
    "semicolons": rewritten(delimiter=";"),
    "tabs": rewritten(delimiter="\t"),
    "bars": rewritten(delimiter="|"),
    "decimal commas": rewritten(delimiter=";").replace("1.5", "1,5"),
    "all quoted": rewritten(quoting=csv.QUOTE_ALL),
    "byte-order mark": "\ufeff" + CLEAN,
    "byte-order mark and quotes": "\ufeff" + rewritten(quoting=csv.QUOTE_ALL),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "empty rows": "\n" + CLEAN.replace("\nM", "\n\n,,,\n  \n,,,,,,\nM") + ",,,\n\n",
    "spaces after separators": CLEAN.replace(",", ", ").replace(",  DE", ", DE"),
    "spaces around values": CLEAN.replace("sex,", " sex ,").replace("M,", " M ,"),
    "last separator": CLEAN.replace("\n", ",\n"),
    "last separator in the header": CLEAN.replace("\n", ",\n", 1),
    "last separator in the rows": CLEAN.replace("\n", ",\n").replace("pay,", "pay"),
    "sep line": "sep=;\n" + rewritten(delimiter=";"),
    "accents apart": CLEAN.replace("ö", "o\u0308"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "gzipped tabs": gzip.compress(rewritten(delimiter="\t").encode()),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_file(read, form):
    assert read(FORMS[form]) == TABLE


@pytest.mark.parametrize("wanted", [(), ("sex",)])
@pytest.mark.parametrize(
    "title", ["Staff\n", "Staff,,,\n,,,\n", "Staff; all, 2024\r\n\r\n", '"Two\nlines",,,\nBy,sex\n']
)
def test_a_title_is_skipped_and_the_user_is_told(read, title, wanted):
    with pytest.warns(RepairWarning, match="starts on line"):
        assert read(title + CLEAN, wanted=wanted) == TABLE


def test_a_title_as_full_as_the_header_is_told_apart_by_the_wanted_names(read):
    with pytest.warns(RepairWarning, match="line 2"):
        assert read("Exported,today,by,me\n" + CLEAN, wanted=["sex"]) == TABLE
    assert read("Exported,today,by,me\n" + CLEAN, skip=1) == TABLE


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "mac_roman", "gb18030", "cp500"])
def test_other_encodings_are_read_only_when_named(read, encoding):
    assert read(CLEAN.encode(encoding), encoding=encoding) == TABLE
    with pytest.raises(InputError, match="encoding"):
        read(CLEAN.encode(encoding))


def test_a_file_without_a_header_needs_names(read):
    rows = "A11 6  1\nA12 48 2\n"
    with pytest.raises(InputError, match=r"`names`.*header=False"):
        read(rows, wanted=["sex"])
    assert read(rows, names=("a", "b", "c")) == {"a": ["A11", "A12"], "b": [6, 48], "c": [1, 2]}
    assert read(rows, header=False)["column_2"] == [6, 48]
    with pytest.raises(InputError, match=r"2 names.*3 columns"):
        read(rows, names=("a", "b"))


MANY = "a,b\n" + "x,1\n" * 3000


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n,,\n", "is empty"),
        ("a,b\n", "no rows"),
        ("a,b", "no rows"),
        ("a,b\n\n\r\n", "no rows"),
        ("a\n1\n2\n", "`separator`"),
        ('\n\na,b\n"1\n\n",2\n\n3\n4,5\n', "Line 8 .* 1 fields"),
        ('a, b\n"1\r\n", "2"\n3, 4, 5\n6, 7\n', "Line 4 .* 3 fields"),
        ("a,b,c\n1,2,3\n\n4,5\n6,7,8\n", "Line 4 .* 2 fields where the table has 3"),
        ("a,b,c\n1,2,3,4\n4,5,6\n6,7,8\n", "Line 2 .* 4 fields"),
        pytest.param(MANY + "x,1,2\n", "Line 3,002", id="late ragged row"),
        pytest.param(MANY.encode() + b"\xff,1\n" * 2, "encoding", id="late bad byte"),
        ('a,b\n1,x\n2,"y\n3,z\n', "quote is never closed"),
        ("a,b,c\nx,1,2\ny,2,3\nSource: payroll,,\n", "a note .* 'Source: payroll'"),
        ("a,b\nx,1\ny,2\nTotal,3\n", "skip_last=1"),
        ("a,b\n1,2\n".encode("utf-16-le"), "encoding"),
        pytest.param(gzip.compress(MANY.encode())[:-20], "whole", id="cut gzip"),
        (b"PK\x03\x04rest", "workbook"),
    ],
)
def test_a_bad_file_gets_a_message_that_names_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        open_table(tmp_path / "absent.csv")


def test_rows_swallowed_between_stray_quotes_are_pointed_out(read):
    content = 'a,b,c\n1,"x,2\n3,y,4\n5,z",6\n'
    with pytest.warns(RepairWarning, match="quote=''"):
        read(content)
    assert read(content, quote="")["b"] == ['"x', "y", 'z"']


def test_a_footer_can_be_left_out_or_kept(read):
    assert read("a,b\nx,1\nTotal,1\n", skip_last=1) == {"a": ["x"], "b": [1]}
    assert read("a,b\nx,1\nTotal,1\n", skip_last=0)["a"] == ["x", "Total"]


def test_a_column_without_a_name_gets_one(read):
    with pytest.warns(RepairWarning, match="column_1"):
        assert read(",a,b\n0,x,1\n1,y,2\n")["column_1"] == [0, 1]


def test_whole_blocks_may_be_empty(read, small_batches):
    assert read("a,b\n1,2\n" + "\n" * 2000 + "3,4")["a"] == [1, 3]


def test_repeated_names_are_numbered(read):
    with pytest.warns(RepairWarning, match=r"repeats 'a'.*'a\.2', 'a\.3'"):
        table = read("a,a.1,a,a\n1,2,3,4\n", wanted=["a.2"])
    assert table == {"a": [1], "a.1": [2], "a.2": [3], "a.3": [4]}


@pytest.mark.parametrize("form", ["clean", "byte-order mark and quotes", "last separator"])
def test_files_that_were_joined_lose_only_their_headers(read, form):
    with pytest.warns(RepairWarning, match="2 rows .* header is repeated"):
        assert read(3 * FORMS[form]) == {name: 3 * values for name, values in TABLE.items()}


def test_a_value_that_equals_its_columns_name_stays(read):
    assert read("a,b\nx,b\na,y\n") == {"a": ["x", "a"], "b": ["b", "y"]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_quoted_line_end_survives_wherever_a_block_ends(read, small_batches, encoding):
    content = "a,b\r\n" + '1,"x\r\ny\r\nzz"\r\n' * 1500  # 15 bytes a row, 500 a block
    for shift in range(5):
        table = read((" " * shift + content).encode(encoding), encoding=encoding)
        assert table["b"] == ["x\r\ny\r\nzz"] * 1500


@pytest.mark.parametrize("separator", [",", ", "])
def test_a_long_value_is_read_with_or_without_padding(read, separator):
    long = "x" * 1_000_000
    assert read(f"a,b\n1,{long}\n2,y\n".replace(",", separator))["b"] == [long, "y"]


def test_batches_do_not_depend_on_the_form_of_the_file(tmp_path, small_batches):
    sizes = []
    for row in ("{},x\n", '"{}";"x"\r\n;\r\n'):
        path = tmp_path / "in.csv"
        path.write_text("".join(map(row.format, ["n", *range(200)])))
        with open_table(path) as source:
            batches = list(source.batches(["n"]))
        assert [int(n) for batch in batches for n in batch["n"].to_pylist()] == list(range(200))
        sizes.append([batch.num_rows for batch in batches])
    assert sizes == [[64, 64, 64, 8]] * 2


@given(st.lists(st.text('ab,;"\n\t|', max_size=6), min_size=3, max_size=8), st.sampled_from(",;\t"))
def test_text_is_carried_exactly_as_the_csv_module_wrote_it(tmp_path_factory, values, separator):
    path = tmp_path_factory.mktemp("round") / "in.csv"
    with open(path, "w", newline="") as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerows([("id", "text", "end"), *((1, value, 2) for value in values)])
    with warnings.catch_warnings(action="ignore"), open_table(path, wanted=["id"]) as source:
        [carried] = source.tables(["text"])
    assert [value or "" for value in carried["text"].to_pylist()] == values


def test_a_row_of_units_is_left_out_but_a_row_without_numbers_is_not(read):
    rows = "F,30,1.5\n" * 12
    with pytest.warns(RepairWarning, match="line 2 .* units"):
        assert read("sex,age,pay\n-,years,USD\n" + rows)["age"] == [30] * 12
    assert read("sex,age,pay\nF,?,?\n" + rows, missing=("?",))["age"] == [None] + [30] * 12
