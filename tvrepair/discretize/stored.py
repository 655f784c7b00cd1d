"""The base of every fitted piece."""

from dataclasses import fields
from typing import Any


class Stored:
    """A frozen dataclass whose fields are all that is pickled. Its caches are built again."""

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]
