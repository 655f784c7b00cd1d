import numpy as np
import pytest

from tvrepair import load


@pytest.fixture
def fitted(run, staff):
    """Fit with some options, and give the saved estimator."""
    rows = np.arange(len(staff))
    more = {"code": rows % 3 + 1, "age": 20 + rows % 40, "won": rows % 7 < 3, "w": rows % 2 + 1}
    staff.assign(**more).to_csv("in.csv", index=False)

    def fitted(options):
        ran = run(f"fit in.csv --columns hours,zip -o model {options}")
        assert ran.status == 0, ran.err
        return load("model")

    return fitted


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--sensitive code --reference 1", {"reference": 1}),
        ("--sensitive sex,code --reference 'F, 2'", {"reference": ("F", 2)}),
        ("--sensitive sex --sensitive won", {"sensitive": ["sex", "won"]}),
        ("--sensitive won --reference TRUE", {"reference": True}),
        ("--sensitive sex --label code --pos-label 2", {"pos_label": 2}),
        ("--sensitive sex --label hired --pos-label yes", {"pos_label": "yes"}),
        (
            "--sensitive code --groups code=low:1,2 --weights low=1 --weights 3=2.5",
            {"groups": {"code": {"low": [1, 2]}}, "weights": {"low": 1, 3: 2.5}},
        ),
        (
            "--sensitive age --groups age=30 --weights '<30=1' --weights '>=30=2'",
            {"groups": {"age": [30]}, "weights": {"<30": 1, ">=30": 2}},
        ),
        (
            "--sensitive sex --allowed hours=-10.. --allowed zip=01234:99501 --cost zip=3",
            {"allowed": {"hours": (-10, None), "zip": {"01234": ["99501"]}}, "cost": {"zip": 3}},
        ),
        ("--sensitive age --groups age=4bins", {"groups": {"age": 4}}),
        ("--sensitive sex,won --across each --rho 1", {"across": "each"}),
        ("--sensitive sex --label won --deterministic --rho 1", {"deterministic": True}),
        ("--sensitive sex --allowed hours=up", {"allowed": {"hours": "up"}}),
        (
            "--sensitive sex --label won --given zip --constraint equalized-odds --weights equal",
            {"given": ["zip"], "constraint": "equalized_odds", "weights": "equal"},
        ),
        (
            "--sensitive sex --label won --objective accuracy --label-shift 0.1 --rho 0.2",
            {"objective": "accuracy", "label_shift": 0.1, "rho": 0.2},
        ),
        (
            "--sensitive sex --categorical hours --solver scipy --formulation marginal --seed 4",
            {"categorical": ["hours"], "formulation": "marginal", "random_state": 4},
        ),
    ],
)
def test_words_become_parameters_of_the_columns_types(fitted, options, expected):
    parameters = fitted(options).get_params()
    assert {name: parameters[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("options", "cells"),
    [("--discretizer tree --size 3", 3), ("--bins hours=35,45 --bins zip=1", 3), ("", 8)],
)
def test_the_cells_have_the_size_asked_for(fitted, options, cells):
    assert len(fitted(f"--sensitive sex {options}").cells_) == cells


def test_the_weight_column_weighs_the_rows(fitted, staff):
    repair = fitted("--sensitive sex --weight w --weight-kind frequency")
    assert repair.histogram_.counts.sum() == 1.5 * len(staff)
