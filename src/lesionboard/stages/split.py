"""Places new patients in the test set or a fold, and keeps the others where they are."""

from pathlib import Path

import numpy as np

from lesionboard.console import say
from lesionboard.data.people import check_ids
from lesionboard.data.splits import LEFT_OUT, RESET, TEST, Ledger, leaking, split_cases
from lesionboard.errors import DataError
from lesionboard.files import atomic
from lesionboard.planning.plan import check_enough
from lesionboard.study.outputs import Audited, Placed, Study
from lesionboard.study.repeats import other_places

NAMED = 10


def run(root: Path) -> None:
    study = Study(root)
    cases, external, options = study.cases.internal, study.cases.external, study.params.split
    pictures = np.array(study.read("audit.json", Audited).pictures, int)
    ledger = Ledger.read(study.outputs / "ledger.csv", options.folds)
    places, groups = split_cases(cases, pictures[: len(cases)], ledger, options, study.params.seed)
    training = np.flatnonzero(places >= 0)
    # Check before writing the ledger, so that an unusable split is never recorded.
    try:
        check_enough(
            [cases[i] for i in training],
            groups[training].tolist(),
            places[training].tolist(),
            options.folds,
        )
    except DataError:
        check_ids(cases)
        raise
    with atomic(study.outputs / "ledger.csv", durable=True) as scratch:
        ledger.write(scratch)
    leaks = leaking(cases + external, pictures, np.append(places, [TEST] * len(external)))
    seeds = ([study.params.seed, number] for number in range(1, options.repeats))
    repeats = [other_places(cases, places, groups, seed) for seed in seeds]
    study.write("split.json", Placed(places.tolist(), groups.tolist(), leaks.tolist(), repeats))
    say(
        f"Split: {len(training)} cases in {options.folds} folds, and {(places == TEST).sum()} for the test."
    )
    if bridges := [
        case.image for case, place in zip(cases, places, strict=True) if place == LEFT_OUT
    ]:
        say(
            f"Left out {len(bridges)} case(s) whose patient, lesion or picture is also in another "
            f"fold or across the split: {', '.join(bridges[:NAMED])}{', ...' * (len(bridges) > NAMED)}"
            f" ({RESET})."
        )
