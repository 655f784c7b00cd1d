"""`tvrepair private`: the differential-privacy baseline. Nothing heavy may be imported here."""

from pathlib import Path
from typing import Annotated

from tvrepair.cli import options as o
from tvrepair.cli.terminal import Result
from tvrepair.errors import InputError


def private(
    table: o.Table,
    sensitive: Annotated[list[str], o.column("COLUMNS", "The protected attribute, or several.")],
    epsilon: Annotated[
        float, o.promise("E", "No output is over e^E times likelier for one row than for another.")
    ],
    output: o.Output,
    reading: o.Reading,
    domain: Annotated[
        o.Texts,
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
    label: Annotated[o.Text, o.column("COLUMN", "The outcome. It is not made private.")] = None,
    columns: Annotated[
        o.Texts, o.column("COLUMNS", "With --public, the columns to repair.", "--columns")
    ] = None,
    categorical: Annotated[o.Texts, o.column("COLUMNS", "Numbers that are really codes.")] = None,
    keep: o.Keep = None,
    seed: Annotated[
        int | None, o.general("N", "For experiments only: seeded draws are not private.", min=0)
    ] = None,
    save: Annotated[Path | None, o.general("FILE", "Save the model too, for `apply`.")] = None,
    separator_out: o.OutputSeparator = None,
    as_json: o.Json = False,
) -> None:
    """Write a locally private copy of a table, which also bounds every model's gap.

    The cells must not depend on the private rows, so they come from --domain or --public.

    \b
    tvrepair private in.csv --sensitive sex --epsilon 1 --domain years=1..16 -o out.csv
    """
    import pyarrow as pa

    from tvrepair.cli import files, repairing
    from tvrepair.cli.parameters import domains, listed, sized_discretizer
    from tvrepair.estimators.private import PrivateRepair

    if not (domain or public):
        raise InputError(
            "Cells learned from the private rows would give them away. Declare a --domain for each "
            "column to repair, or pass other rows as --public."
        )
    if public and files.same_file(public, table):
        raise InputError("--public names the private table itself. Pass other rows, or a --domain.")
    files.check_outputs(filter(None, [table, public]), [output, save])
    destination = repairing.Destination(output, files.character(separator_out))
    protected, kept, declared = listed(sensitive), listed(keep), domains(domain)
    roles = [*protected, *kept, label]
    chosen = listed(columns) or list(declared)
    with files.open_file(table, reading, [*roles, *chosen]) as source:
        chosen = chosen or [name for name in source.columns if name not in roles]
        repair = PrivateRepair(
            protected,
            epsilon=epsilon,
            domain=declared or None,
            mechanism=mechanism.replace("-", "_"),
            discretizer=sized_discretizer(discretizer, size),
            columns=chosen,
            keep=kept or None,
            categorical=listed(categorical) or None,
            random_state=seed,
        )
        if public:
            with files.open_file(public, reading, chosen) as known:
                known.kinds.update(dict.fromkeys(listed(categorical), "codes"))
                guide = [label] if label and label in known.columns else []
                rows = pa.concat_tables(known.batches([*chosen, *guide]))
            repair.set_params(public=rows.select(chosen), public_y=rows[label] if guide else None)
        source.narrow({*chosen, *filter(None, roles)})
        repair.fit(source, label)
        source.kinds.update(files.fitted_kinds(repair), **dict.fromkeys(protected, "text"))
        if label:
            source.kinds[label] = "codes"
        written = destination.write(files.Fitted(repair, source, label, None), None)
    summary = repair.summary()
    result = Result([str(summary), *written.paragraphs], written.facts)
    result.facts["summary"] = summary.to_dict()
    if save:
        repair.save(save)
        result.add(f"Saved the model to {str(save)!r}.", model=str(save))
    result.show(as_json)
