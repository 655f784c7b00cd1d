import pyarrow as pa
import pytest

from tvrepair.io import delimited, parquet, text
from tvrepair.io.read import open_table
from tvrepair.io.source import ReadOptions
from tvrepair.table.forms import typed_table


@pytest.fixture
def read(tmp_path):
    """Write `content` to a file, and read it back as lists of typed values by column."""

    def read(content, name="in.csv", wanted=(), kinds=None, **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        with open_table(path, ReadOptions(**options), wanted=wanted) as source:
            source.kinds.update(kinds or {})
            return pa.concat_tables(map(typed_table, source.batches(source.columns))).to_pydict()

    return read


@pytest.fixture
def small_batches(monkeypatch):
    """Make a few hundred rows span many batches, parsed blocks and a spool on disk."""
    for module in (text, parquet):
        monkeypatch.setattr(module, "batch_rows", lambda columns: 64)
    monkeypatch.setattr(delimited, "PARSE_BYTES", 500)
    monkeypatch.setattr("tvrepair.io.spool.IN_MEMORY", 1000)
