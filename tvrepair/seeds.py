"""Random numbers that follow from a user's `random_state`."""

import zlib
from numbers import Integral

import numpy as np

from tvrepair.errors import InputError


def seed_of(random_state: object) -> int | None:
    """`random_state` as a seed. A generator gives a new one each time."""
    if random_state is None:
        return None
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(8))
    if isinstance(random_state, Integral) and int(random_state) >= 0:
        return int(random_state)
    raise InputError(
        "`random_state` must be None, a whole number from 0 up or a generator; got "
        f"{random_state!r}."
    )


def generator(purpose: str, seed: int | None, *context: int) -> np.random.Generator:
    """Random numbers for one purpose, from fresh entropy if there is no seed.

    They are never those of `default_rng(seed)`. A user may have made or split the table with that
    very seed, and our draws would then follow the rows' groups or labels.
    """
    key = (zlib.crc32(purpose.encode()), *context)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))
