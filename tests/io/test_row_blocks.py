import csv
import io

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tvrepair.io.row_blocks import row_blocks


def rows(text):
    return [row for row in csv.reader(io.StringIO(text, newline="")) if row]


@settings(max_examples=500, derandomize=True)
@given(st.text('a,""\r\n', max_size=30), st.integers(1, 8))
def test_the_blocks_hold_the_rows_that_the_csv_module_finds(text, size):
    assume(rows(text + "\nend")[-1] == ["end"])
    pieces = [text[at : at + size].encode() for at in range(0, len(text), size)]
    blocks = [block.decode() for block in row_blocks(pieces, ",", '"')]
    assert [row for block in blocks for row in rows(block)] == rows(text)
