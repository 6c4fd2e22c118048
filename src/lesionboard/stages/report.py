"""Writes the report, with what only a study knows: its data, members and pictures."""

import json
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image

from lesionboard.data.case import Case, Scan
from lesionboard.data.groups import members_of
from lesionboard.ensemble.records import Findings
from lesionboard.explain.overlay import overlay
from lesionboard.inference.manifest import bundle_hash, read_manifest
from lesionboard.lifecycle.model_card import inputs_needed
from lesionboard.report.case_table import CASE_TABLE, write_case_table
from lesionboard.report.characteristics import characteristics
from lesionboard.report.page import Context, write_figures, write_report
from lesionboard.report.pictures import Picture
from lesionboard.runtime import evenly_spaced
from lesionboard.study.case_flow import flow_diagram, flow_table, places, scored_sets
from lesionboard.study.outputs import Audited, Study, data_hash

PICTURES = 8
SIDE, ENLARGED_SIDE, LARGE_PICTURE = 320, 640, 1280  # pixels


def run(root: Path) -> None:
    study = Study(root)
    findings, audited = study.read("findings.json", Findings), study.read("audit.json", Audited)
    plan, manifest, trained = study.plan, read_manifest(study.bundle), study.trained
    tasks = study.work.trained / "tasks"
    features = (
        json.loads((tasks / trained.texture / "features.json").read_bytes())
        if trained.texture
        else None
    )
    shown = next(
        (record.name for record in findings.members if record.name in trained.attention), None
    )
    cases = study.cases.internal + study.cases.external
    context = Context(
        title=study.params.name,
        identity={
            "data": data_hash(study.cases.internal, study.cases.clinical),
            "bundle": bundle_hash(study.bundle),
        },
        case_names=[
            case.image + f", frame {case.frame}" * (case.frame is not None) for case in cases
        ],
        picture_of=lambda index: _close_view(study.work.load(cases[index])),
        simulated=bool(study.params.data.simulated_patients),
        notes=plan.notes,
        audit=audited.audit,
        flow=flow_table(study),
        diagram=flow_diagram(study, findings),
        cohort=characteristics(
            scored_sets(study), [*findings.clinical, *study.params.data.readers]
        ),
        inputs=inputs_needed(manifest),
        coverage=manifest.decision.coverage,
        folds=study.params.split.folds,
        refit=plan.refit,
        descriptions=plan.descriptions(),
        fusions=[name for name, member in plan.members.items() if member.uses],
        consistency={
            n: m.consistency for n, m in trained.members.items() if m.consistency is not None
        },
        features=features,
        regions=_regions(study),
        outlines=_outlines(study),
        duplicates=_duplicates(study, audited),
        attention=[
            Picture(
                Image.open(tasks / trained.attention[shown] / f"{which}.jpg"),
                f"{shown}: its {which} map",
            )
            for which in ("best", "worst")
            if shown
        ],
    )
    write_report(study.report.parent, findings, context)
    write_case_table(study.report.with_name(CASE_TABLE), cases, places(study), findings)
    if any(each.title for each in findings.assessments.values()):
        # For MLflow, since an external set's name may be a hospital's.
        untitled = {
            p: a.model_copy(update={"title": None}) for p, a in findings.assessments.items()
        }
        write_figures(study.untitled_figures, findings.model_copy(update={"assessments": untitled}))


def _picture(study: Study, case: Case, caption: str) -> Picture:
    return Picture(overlay(study.work.load(case), longest_side=SIDE), f"{case.image}: {caption}")


def _regions(study: Study) -> list[Picture]:
    """A few cases of each class and data set, so that a misread mask or box is seen."""
    if study.plan.regions == "none" and not study.plan.finder:
        return []
    groups = defaultdict(list)
    for case in study.training_cases + study.cases.external:
        if case.region != "none":
            groups[case.dataset, case.label].append(case)
    each = max(1, PICTURES // len(groups))
    sample = [case for cases in groups.values() for case in evenly_spaced(cases, each)]
    return [_picture(study, case, case.label or "") for case in sample[: 3 * PICTURES]]


def _outlines(study: Study) -> list[Picture]:
    """The finder's best and worst outlines out of fold, over the experts' regions."""
    if not (marked := study.trained.marked):
        return []
    ranked = sorted(((m.dice, m.case) for m in study.matches() if m.dice is not None), reverse=True)
    each, pictures = min(PICTURES // 2, len(ranked) // 2), []
    for dice, index in ranked[:each] + ranked[len(ranked) - each :]:
        case = study.training_cases[index]
        outlines = marked.reported(index)
        image = overlay(study.work.load(case), longest_side=SIDE, found=outlines)
        pictures.append(Picture(image, f"{case.image}: {case.label}, Dice {dice:.2f}"))
    return pictures


def _close_view(scan: Scan) -> Image.Image:
    """The whole picture or, of a large one, the lesion's surroundings."""
    image = overlay(scan)
    if box := scan.box:
        side = max(LARGE_PICTURE, 3 * max(box.width, box.height))
        x, y = (
            max(0, min(start + (length - side) // 2, whole - side))
            for start, length, whole in zip(box[:2], box[2:], image.size, strict=True)
        )
        image = image.crop((x, y, min(x + side, image.width), min(y + side, image.height)))
    image.thumbnail((ENLARGED_SIDE, ENLARGED_SIDE))
    return image


def _duplicates(study: Study, audited: Audited) -> list[Picture]:
    """Pairs of copies, those across patients first."""
    cases = study.cases.internal + study.cases.external
    pairs = []
    for group in members_of(np.array(audited.pictures)):
        first = cases[group[0]]
        if others := [
            cases[index]
            for index in group
            if (cases[index].path, cases[index].frame) != (first.path, first.frame)
        ]:
            pairs.append((first, max(others, key=lambda case: case.person != first.person)))
    pairs.sort(key=lambda pair: pair[0].person == pair[1].person)
    return [
        _picture(study, case, case.label or "") for pair in pairs[: PICTURES // 2] for case in pair
    ]
