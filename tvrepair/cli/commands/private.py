"""`tvrepair private`: the differential-privacy baseline."""

from pathlib import Path
from typing import Annotated

from tvrepair.cli import options as o
from tvrepair.cli.terminal import Printout
from tvrepair.errors import InputError


def private(
    table: o.Table,
    sensitive: Annotated[list[str], o.column("COLUMNS", "The protected attribute, or several.")],
    epsilon: Annotated[
        float, o.promise("E", "No output is over e^E times likelier for one row than for another.")
    ],
    output: o.Output,
    reading: o.ReadingOptions,
    domain: Annotated[
        o.Words,
        o.cells(
            "RULE",
            "A column to repair and every value that it can take: years=1..16 or grade=A,B,C. An "
            "empty item stands for a missing value.",
        ),
    ] = None,
    public: Annotated[
        Path | None, o.cells("FILE", "Other rows that need no protection, to learn the cells from.")
    ] = None,
    discretizer: Annotated[str, o.cells("NAME", "For --public, as in `repair`.")] = "auto",
    size: Annotated[int | None, o.cells("N", "For --public, as in `repair`.")] = None,
    mechanism: Annotated[
        str, o.promise("NAME", "randomized_response, or fewest_moves (the default with --public).")
    ] = "auto",
    label: Annotated[o.Word, o.column("COLUMN", "The outcome. It is not made private.")] = None,
    columns: Annotated[
        o.Words, o.column("COLUMNS", "With --public, the columns to repair.", "--columns")
    ] = None,
    categorical: o.Categorical = None,
    keep: o.Keep = None,
    seed: Annotated[
        int | None, o.general("N", "For experiments only: seeded draws are not private.", min=0)
    ] = None,
    save: o.Save = None,
    output_separator: o.OutputSeparator = None,
) -> Printout:
    """Write a locally private copy of a table, which also bounds every model's gap.

    The cells must not depend on the private rows, so they come from --domain or --public.

    \b
    tvrepair private in.csv --sensitive sex --epsilon 1 --domain years=1..16 -o out.csv
    """
    import pyarrow as pa

    from tvrepair.cli import inputs, outputs
    from tvrepair.cli.parameters import domains, sized_discretizer
    from tvrepair.estimators.private import PrivateRepair

    if not (domain or public):
        raise InputError(
            "Cells learned from the private rows would give them away. Declare a --domain for each "
            "column to repair, or pass other rows as --public."
        )
    if public and outputs.same_file(public, table):
        raise InputError("--public names the private table itself. Pass other rows, or a --domain.")
    outputs.check_paths([table, public], [output, save])
    table_file, printout = outputs.TableFile(output, output_separator), Printout()
    protected, kept, declared = o.listed(sensitive), o.listed(keep), domains(domain)
    roles = [*protected, *kept, label]
    chosen = o.listed(columns) or list(map(str, declared))
    with inputs.open_file(table, reading, [*roles, *chosen]) as source:
        chosen = chosen or [name for name in source.columns if name not in roles]
        repair = PrivateRepair(
            protected,
            epsilon=epsilon,
            domain=declared or None,
            mechanism=mechanism.replace("-", "_"),
            discretizer=sized_discretizer(discretizer, size),
            columns=chosen,
            keep=kept or None,
            categorical=o.listed(categorical) or None,
            random_state=seed,
        )
        if public:
            with inputs.open_file(public, reading, chosen) as known:
                known.kinds.update(dict.fromkeys(o.listed(categorical), "codes"))
                guide = [label] if label and label in known.columns else []
                rows = pa.concat_tables(known.batches([*chosen, *guide]))
            repair.set_params(public=rows.select(chosen), public_y=rows[label] if guide else None)
        source.narrow({*chosen, *filter(None, roles)})
        repair.fit(source, label)
        source.kinds.update(inputs.fitted_kinds(repair), **dict.fromkeys(protected, "text"))
        if label:
            source.kinds[label] = "codes"
        summary = repair.summary()
        printout.add(str(summary), summary=summary.to_dict())
        table_file.write(repair, source, label)
    table_file.describe(printout)
    if save:
        outputs.save_model(printout, save, repair)
    return printout
