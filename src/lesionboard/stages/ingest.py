"""Decodes new and changed files into the cache, and lists the cases."""

from dataclasses import replace
from pathlib import Path

from lesionboard.console import progress, say
from lesionboard.data.ingest import ingest
from lesionboard.data.listing import raise_fatal
from lesionboard.data.readers import read_data, unify_labels
from lesionboard.data.tissue import patch_entries
from lesionboard.runtime import in_forks
from lesionboard.study.outputs import Cases, Study
from lesionboard.study.sync import copy_of


def run(root: Path) -> None:
    study = Study(root)
    data, scans = study.params.data, study.work.scans
    entries, problems = [], []
    for name, source in ((data.train or {"simulated": ""}) | data.external).items():
        listing = read_data(copy_of(root, name, source), data)
        entries += [replace(e, dataset=name, shared_ids=data.shared_ids) for e in listing.entries]
        problems += listing.problems
    unify_labels([entry for entry in entries if entry.dataset not in data.external])
    with progress("Decoding") as update:
        found = ingest(entries, scans, update, in_forks)
    raise_fatal(problems + found.problems)
    cases = found.cases
    say(f"Read {len(cases)} cases, of which {found.decoded} had to be decoded.")
    if data.tissue:
        patches = [e for case in cases for e in patch_entries(case, scans.load(case), data.tissue)]
        cases = ingest(patches, scans, index_name="patches.json").cases
        say(f"Cut {len(cases)} patches of tumour and parenchyma from them.")
    internal = [case for case in cases if case.dataset not in data.external]
    study.write(
        "cases.json", Cases(internal, [c for c in cases if c.dataset in data.external], problems)
    )
