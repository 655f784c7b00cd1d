"""Small generated files in the layouts of the ACS excerpts and the FICO tables."""

import numpy as np
import pandas as pd


def write_acs(path, rows=500, richer=0.0, seed=0):
    random = np.random.default_rng(seed)
    sex, age = random.integers(1, 3, rows), random.integers(10, 80, rows)
    education = np.clip(random.normal(7 + 2 * richer + (sex == 1), 2.5, rows), 1, 12).astype(int)
    income = np.exp(random.normal(9.4 + 0.15 * education + 0.2 * richer, 0.6)).round()
    codes = ["MSP", "HISP", "RAC1P", "NOC", "OWN_RENT", "INDP_CAT", "DREM", "DPHY"]
    table = pd.DataFrame(
        {"PUMA": "01-01301", "AGEP": age, "SEX": sex, "EDU": education}
        | {name: random.choice(["1", "2", "N"], rows) for name in codes}
        | {"PINCP": np.where(age < 15, np.nan, income), "PINCP_DECILE": 5, "POVPIP": 300}
        | {"PWGTP": random.integers(20, 200, rows), "WGTP": 0}
    )
    table.to_csv(path, index=False, na_rep="N")
    return table


def write_excerpts(folder):
    for seed, name in enumerate(["east2018", "east2019", "west2018"]):
        write_acs(folder / f"{name}.csv", 500 + 50 * seed, richer=seed / 3, seed=seed)
    return folder


def write_fico(folder):
    scores = np.arange(0, 101, 5)
    races = {"Non- Hispanic white": 1.3, "Black": 0.5, "Hispanic": 0.8, "Asian": 1.4}
    tables = {
        "totals": {"Kind": ["SSA"]} | dict(zip(races, [[900], [200], [150], [80]], strict=True)),
        "transrisk_cdf_by_race_ssa": {"Score": scores}
        | {race: 100 * ((scores + 5) / 105) ** power for race, power in races.items()},
        "transrisk_performance_by_race_ssa": {"Score": scores}
        | dict.fromkeys(races, 98 - 0.95 * scores),
    }
    for name, columns in tables.items():
        pd.DataFrame(columns).round(2).to_csv(folder / f"{name}.csv", index=False)
    return folder
