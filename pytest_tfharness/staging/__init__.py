"""A throwaway copy of a stack, which reads as the original does and cannot change it.

A tree stands for `/`: the copy of `/home/me/repo` is `tree/home/me/repo`. So every folder keeps its name, `..` and
links stay inside, and a copy can grow without moving. A stack is copied in four steps:

    discovery, reach     what its text shows that it can touch
    extent, listing      which of the user's files that comes to
    spares, copying      the files themselves, from an earlier copy where there is one
    git, module_sources  the few that must differ from their originals

The supervisor imports this package in a thread. Its other threads must import from here, since to import one of the
modules directly at that moment can leave both imports half done.
"""

from pytest_tfharness.staging import authors
from pytest_tfharness.staging.checkout import Checkout, check_out
from pytest_tfharness.staging.given import given_texts
from pytest_tfharness.staging.linked_modules import copy_linked_modules
from pytest_tfharness.staging.making import stage, stage_project
from pytest_tfharness.staging.paths import locate, project_of
from pytest_tfharness.staging.provisioner_files import first_edit, provisioner_inputs
from pytest_tfharness.staging.spares import prune, recycle
from pytest_tfharness.staging.staged import Staged
from pytest_tfharness.staging.transfer import carry_over, carry_over_from_disk, duplicate
from pytest_tfharness.staging.widening import bring_in, widen

__all__ = [
    "Checkout",
    "Staged",
    "authors",
    "bring_in",
    "carry_over",
    "carry_over_from_disk",
    "check_out",
    "copy_linked_modules",
    "duplicate",
    "first_edit",
    "given_texts",
    "locate",
    "project_of",
    "provisioner_inputs",
    "prune",
    "recycle",
    "stage",
    "stage_project",
    "widen",
]
