"""The commands on a store with 300 versions and 5,000 runs: registry.py STUDY"""

import shutil
import sys
import tempfile
from pathlib import Path

from common import measured

import lesionboard
from lesionboard.lifecycle.models import open_registry
from lesionboard.tracking.runs import RunLog

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        study = shutil.copytree(sys.argv[1], Path(scratch, "study"))
        registry, _ = open_registry(study)
        first, log = registry.get("1"), RunLog(registry.store, registry.name, "filler")
        for _ in range(300 - len(registry.versions())):
            registry.assign_alias(registry.add(first.run_id, first.card, first.tags))
        log.start("pipeline", "filler", {})
        for number in range(5000):
            log.child("member", f"filler {number}", "")
        for words in (
            ["models"],
            ["run", "--set", "trust.coverage=0.8"],
            ["promote", "--force", "a drill"],
            ["rollback"],
        ):
            print(f"{words[0]}: {measured('lesionboard', words[0], study, *words[1:])[0]:.1f} s")
        versions = lesionboard.models(study)
        assert (len(versions), versions[0].aliases) == (301, ["champion"])
