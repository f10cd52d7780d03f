"""Print the base install's libraries, and those of the named extras, at their lower bounds."""

import sys
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
groups = [project["dependencies"], *map(project["optional-dependencies"].get, sys.argv[1:])]
print(*(each.replace(">=", "==") for group in groups for each in group if ">=" in each), sep="\n")
