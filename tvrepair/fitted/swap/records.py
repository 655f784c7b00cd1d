"""Which columns of a table change hands, and how a table is written with other rows' records."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tvrepair.table.adapter import Name, Native, Table
from tvrepair.table.batches import as_weights
from tvrepair.table.columns import HIDDEN, Column, Encoded
from tvrepair.table.forms import Form
from tvrepair.table.output import build, gather, prepared
from tvrepair.table.roles import Roles
from tvrepair.table.values import ALL, Coded, Codes, Floats, Rows


@dataclass(frozen=True, eq=False)
class Records:
    """A record is a row's `moving` columns, with its survey `weight` among them.

    Kept and given columns stay with the person. Identifiers are `hidden`: one that travelled would
    put a name on another person's label, and one that stayed would give the group away.
    """

    roles: Roles
    columns: dict[Name, Column]
    weight: Name | None

    @cached_property
    def hidden(self) -> list[Name]:
        unfixed = (name for name in self.columns if name not in self.roles.given)
        return [name for name in unfixed if self.columns[name].kind == "identifier"]

    @cached_property
    def moving(self) -> list[Name]:
        return [name for name in self.columns if name not in {*self.roles.given, *self.hidden}]

    @cached_property
    def outputs(self) -> list[Name]:
        return self.roles.outputs(self.columns)

    def encoded(self, table: Table, rows: Rows = ALL) -> Encoded:
        return Encoded(table, self.columns, rows)

    def write(self, people: Table, pool: Native, donors: Codes) -> Native:
        """The table of `people`, where row `i` holds the record in row `donors[i]` of `pool`."""
        staying = [name for name in self.outputs if name not in self.moving]
        if self.hidden:
            people = Table(self._hide(people, staying), staying)
        places = {name: self.outputs.index(name) for name in staying}
        return gather(people, prepared(people, pool), donors, places)

    def reweighted(self, written: Native, factors: Floats) -> Native:
        """A table from `write`, with its weights multiplied."""
        table = Table(written)
        weights = as_weights(table.read(self.weight)) * factors
        if table.is_pandas:
            return written.assign(**{str(self.weight): weights})
        if (form := table.form(self.weight)) and form.decimal == ",":
            text = pc.replace_substring(pa.array(weights).cast(pa.string()), ".", ",")
            field = Form("real", decimal=",").on_field(pa.field(self.weight, text.type))
            return written.set_column(table.positions[self.weight], field, text)
        return table.joined({self.weight: weights})

    def _hide(self, people: Table, staying: list[Name]) -> Native:
        neutral = Coded(np.zeros(1, np.int8), [HIDDEN, None])
        values = {name: self.columns[name].written(neutral, people) for name in self.hidden}
        constants = build(people, values, {name: [] for name in self.hidden})
        places = {name: at for at, name in enumerate(staying) if name not in self.hidden}
        return gather(people, prepared(people, constants), np.zeros(people.n_rows, np.intp), places)
