"""duplicates.py DATA... [--seed N]: copies found, and false links. With no DATA: time to group."""

import argparse
import resource
import time
from collections import Counter
from itertools import combinations
from pathlib import Path

import common  # noqa: F401 (puts the tests' builders on the path)
import cv2
import numpy as np
from builders import cases_of, picture
from copies import EDITS, case_of, recompressed

from lesionboard.data.copies.duplicates import picture_groups
from lesionboard.data.copies.signatures import signature
from lesionboard.data.decode import read_entry
from lesionboard.data.groups import members_of
from lesionboard.inference.seen import Seen, seen_hashes


def cpu(function, *arguments):
    started = time.process_time()
    result = function(*arguments)
    return time.process_time() - started, result


def false_links(cases):
    """On the untouched set. With no patient ids, each picture counts as another patient's."""
    seconds, groups = cpu(picture_groups, cases)
    members = members_of(groups)
    pairs = [(cases[a], cases[b]) for group in members for a, b in combinations(group, 2)]
    across = [(a.image, b.image) for a, b in pairs if a.person != b.person]
    print(
        f"  {len(cases)} pictures grouped in {seconds:.1f} s: {len(pairs)} pairs, largest group "
        f"{max(map(len, members))}, {len(across)} pairs across patients {across[:3]}"
    )
    folds = np.unique([case.person for case in cases], return_inverse=True)[1] % 5
    called = 0
    for fold in range(5):
        seen = Seen(seen_hashes([cases[index] for index in np.flatnonzero(folds != fold)]))
        called += sum(seen.holds(cases[index].signature) for index in np.flatnonzero(folds == fold))
    print(f"  held out by patient in five folds: {called} called seen")


def recall(cases, originals, random):
    """Each original gets a copy of every kind, saved as JPEG."""
    copies, signing = {kind: [] for kind in EDITS}, []
    chosen = random.permutation(len(cases))[:originals]
    for index in chosen:
        scan = read_entry(cases[index])[0]
        signing.append(cpu(signature, scan.pixels)[0])
        for kind, edit in EDITS.items():
            pixels = recompressed(edit(scan.display(), random), 90)
            copies[kind].append(case_of(pixels, f"{kind} {index}"))

    everything = [*cases, *(case for made in copies.values() for case in made)]
    groups = picture_groups(everything)
    together = groups[len(cases) :].reshape(len(EDITS), -1) == groups[chosen]
    seen, asking = Seen(seen_hashes(cases)), []
    print(f"  of {len(chosen)} copies: grouped as the only copy, grouped among all {len(EDITS)} "
          "copies, seen, original seen by a model that learnt the copy")  # fmt: skip
    others = [case for index, case in enumerate(cases) if index not in set(chosen)]
    totals = Counter()
    for (kind, made), grouped in zip(copies.items(), together, strict=True):
        alone = picture_groups([*cases, *made])
        seconds, found = zip(*(cpu(seen.holds, case.signature) for case in made), strict=True)
        asking += seconds
        reverse = Seen(seen_hashes([*others, *made]))
        counts = [
            (alone[len(cases) :] == alone[chosen]).sum(),
            grouped.sum(),
            sum(found),
            sum(reverse.holds(cases[index].signature) for index in chosen),
        ]
        totals.update(dict(enumerate(counts)))
        print(f"    {kind:30}", *(f"{count:6}" for count in counts))
    print(f"    {'all':30}", *(f"{total / together.size:6.1%}" for total in totals.values()))
    print(
        f"  signature {1000 * np.mean(signing):.2f} ms and {len(cases[0].signature)} characters, "
        f"Seen.holds {1000 * np.mean(asking):.1f} ms"
    )


def growth(count):
    cases = [case_of(picture(seed, (64, 64)), str(seed)) for seed in range(count + 200)]
    cases, fresh = cases[:count], cases[count:]
    seconds, groups = cpu(picture_groups, cases)
    stored = seen_hashes(cases)
    opening, seen = cpu(Seen, stored)
    asking, called = cpu(lambda: sum(seen.holds(case.signature) for case in fresh))
    print(
        f"{count} distinct simulated pictures: {len(set(groups))} groups in {seconds:.1f} s; "
        f"{len(stored) / 1000:.0f} kB of hashes open in {opening:.2f} s, and call {called} of "
        f"{len(fresh)} fresh pictures seen, in {1000 * asking / len(fresh):.1f} ms each; "
        f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*", type=Path)
    parser.add_argument("--originals", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    cv2.setNumThreads(1)
    for data in options.data:
        print(data)
        distinct = list({case.path + case.digest: case for case in cases_of(data)}.values())
        false_links(distinct)
        recall(distinct, options.originals, np.random.default_rng(options.seed))
    for count in () if options.data else (300, 3_000, 30_000):
        growth(count)
