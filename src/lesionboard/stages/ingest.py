"""Decodes new and changed files into the cache, and lists the cases."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from lesionboard.console import progress, say
from lesionboard.data.ingest import ingest
from lesionboard.data.labels import spell_as, unify_labels
from lesionboard.data.listing import leave_out_unusable, raise_fatal, unmatched_labels
from lesionboard.data.opinions import check_readers
from lesionboard.data.readers.data_sets import read_data
from lesionboard.data.tissue import patch_entries
from lesionboard.runtime import in_forks
from lesionboard.study.outputs import Cases, Study
from lesionboard.study.sync import copy_of


def run(root: Path) -> None:
    study = Study(root)
    data, scans = study.params.data, study.work.scans
    entries, problems, labels, left_out = [], [], set[str](), Counter[str]()
    names = (data.train or {"simulated": ""}) | data.external
    for name, source in names.items():
        listing = read_data(copy_of(root, name, source), data.reading_for(name))
        entries += [replace(e, dataset=name, shared_ids=data.shared_ids) for e in listing.entries]
        problems += listing.problems
        labels |= listing.labels
        left_out += listing.left_out
    for conventions in (data, *data.sets.values()):
        problems += unmatched_labels(conventions, labels)
    check_readers(entries, data.readers)
    training = [entry for entry in entries if entry.dataset not in data.external]
    unify_labels(training)
    spell_as(entries, list({entry.label or "" for entry in training}))
    with progress("Decoding") as update:
        found = ingest(entries, scans, update, in_forks)
    problems += found.problems
    left_out += leave_out_unusable(problems, data)
    cases = found.cases
    # A wholly unreadable set is an error, not a few bad files.
    if names.keys() - {case.dataset for case in cases}:
        raise_fatal(problems)
    for cause, count in left_out.items():
        say(f"Left out {count} case(s): {cause}.")
    say(f"Read {len(cases)} cases, of which {found.decoded} had to be decoded.")
    if data.tissue:
        patches = [e for case in cases for e in patch_entries(case, scans.load(case), data.tissue)]
        cases = ingest(patches, scans, index_name="patches.json").cases
        say(f"Cut {len(cases)} patches of tumour and parenchyma from them.")
    internal = [case for case in cases if case.dataset not in data.external]
    external = [case for case in cases if case.dataset in data.external]
    study.write(
        "cases.json",
        Cases(
            internal,
            external,
            problems,
            dict(left_out),
            list(data.clinical),
            data.balance_shortcuts,
        ),
    )
