"""A plugin that judges many changes from one collection. It writes which tests each file, changed alone, would run."""

import json
import os
from pathlib import Path

from pytest_tfharness.features.changed.git_changes import Changes
from pytest_tfharness.features.changed.item_inputs import ItemReader
from pytest_tfharness.features.changed.verdicts import Project, reasons_to_run


def pytest_collection_finish(session):
    config, top = session.config, os.path.realpath(session.config.rootpath)
    reader = ItemReader(config, top)
    tests = [reader.read(item) for item in session.items]
    project, found = Project(top, str(config.inipath), config.getini("python_files")), {}
    for name in json.loads(os.environ["PROBED"]):
        path = os.path.join(top, name)
        reasons = reasons_to_run(tests, Changes(top, [], {path: not os.path.isfile(path)}), project)
        found[name] = {item.nodeid: reason for item, reason in zip(session.items, reasons, strict=True) if reason}
    Path(os.environ["PROBE_RESULT"]).write_text(json.dumps(found))
