"""Print the lowest version that pyproject.toml allows of each dependency, as pip constraints."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
extras = project["optional-dependencies"]
for requirement in project["dependencies"] + extras["dask"] + extras["formats"]:
    name, version = re.match(r"([\w-]+).*?>=([\d.]+)", requirement).groups()
    print(f"{name}=={version}")
