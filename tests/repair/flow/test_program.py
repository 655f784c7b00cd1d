import numpy as np
import pytest

from tvrepair import Histogram, lp, solve_repair
from tvrepair.repair.parity import Parity
from tvrepair.repair.solve import repair_program


def test_the_flow_program_has_the_plans_optimum_on_one_scale(tmp_path):
    histogram = Histogram(np.random.default_rng(0).integers(1, 50, (3, 8, 2)))
    options = {"formulation": "flow", "parity": Parity("equalized_odds")}
    scales = []
    for rho in (0, 0.05, 0.1):
        program = repair_program(histogram, rho, **options)
        optimum = solve_repair(histogram, rho, **options).objective
        scales.append(lp.solve(program, "scipy").objective / optimum)
    assert scales == pytest.approx([scales[0]] * 3)
    assert lp.solve(repair_program(histogram, 1, **options)).objective == 0
    program.to_mps(tmp_path / "flow.mps")
    assert "COLUMNS" in (tmp_path / "flow.mps").read_text()
