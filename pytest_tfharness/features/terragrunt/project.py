"""What a Terragrunt unit can reach. Only Terragrunt can say, so its copy takes in the whole project."""

from __future__ import annotations

import os

from pytest_tfharness.config.files import names_in, small_text
from pytest_tfharness.staging.places import ancestors
from pytest_tfharness.staging.project import is_common
from pytest_tfharness.staging.reach import Climb, Reach, find_climb


def reach_of_unit(unit: str) -> Reach:
    """Only Terragrunt can say what a unit reads, so its copy takes in the whole project.

    Outside a repository, the project goes as high as the files that the unit may include, and where they lead.
    """
    paths: set[str] = set()
    climb = Climb()
    for height, folder in enumerate((unit, *ancestors(unit))):
        found = [os.path.join(folder, name) for name in names_in(folder) if name.endswith((".hcl", ".hcl.json"))]
        if found := list(filter(os.path.isfile, found)):
            # An included file's paths start from the unit more often than from the file's own folder.
            theirs = find_climb(list(map(small_text, found)))
            climb |= Climb(max(height + min(theirs.height, 1), theirs.height), theirs.names)
            paths.update(found)
        if is_common(folder):
            break
    return Reach(frozenset([unit]), frozenset(paths), climb, "Terragrunt may read any file")
