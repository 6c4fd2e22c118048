"""What the training cases' regions allow: which the members read, and whether there is a finder."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lesionboard.data.case import Case, Region, covers
from lesionboard.data.profile import Profile, usable_region
from lesionboard.data.views import View
from lesionboard.errors import ParamsError, suggestion
from lesionboard.members.base import Member
from lesionboard.members.finder_settings import SMALLEST_SIZE, FinderPlan, FinderSettings
from lesionboard.members.job import Job
from lesionboard.members.network import NetworkMember
from lesionboard.members.zones import Zones

FEWEST_OUTLINED = 10  # cases, for the finder and for each class of a member
PREFERRED_BACKBONE = "vit_small_patch14_dinov2.lvd142m"
PREFERRED_LAYERS = (6, 9)
PATCH, LARGEST_SIZE = 14, 448
FEWEST_CELLS, CELLS_ACROSS_LESION = 24, 4
ENOUGH_IMAGES, ENOUGH_CLOSE_UPS = 500, 1000  # with fewer, augmented copies make up the number
MOST_COPIES = 4
STEPS_AN_IMAGE, LEAST_STEPS, MOST_STEPS = 3, 60, 900
NAMES_A_LESION = re.compile(r"^(?!no|without).*(benign|malignan|cancer|tumou?r|cyst|mass)", re.I)


@dataclass(frozen=True)
class Regions:
    """How a study with a finder uses its regions."""

    read: Region  # by the members
    taught_by: Region  # what most of the finder's examples have
    normal_class: str | None
    complete: bool  # whether nearly every case of each class has one, so it tells nothing


def regions_for_finder(
    cases: Sequence[Case], folds: Sequence[int], allowed: str, named_normal: str | None
) -> Regions | None:
    """None if there are too few regions to learn from."""
    if allowed == "none":
        return None
    normal = _normal_class(cases, named_normal)
    pairs = [(c, f) for c, f in zip(cases, folds, strict=True) if c.region != "none"]
    pairs = [(case, fold) for case, fold in pairs if case.label != normal]
    if normal is None and (region := usable_region(cases, allowed)) != "none":
        return Regions(region, region, None, complete=True)
    if len(pairs) < FEWEST_OUTLINED or len({fold for _, fold in pairs}) < 2:
        return None
    region = usable_region([case for case, _ in pairs], allowed)
    usable = {(c.label, c.person, fold) for c, fold in pairs if covers(c.region, region)}
    people = Counter(label for label, _, _ in usable)
    spread = Counter(label for label, _ in {(label, fold) for label, _, fold in usable})
    lesions = {case.label for case in cases} - {normal}
    learnable = (
        len(lesions) > 1
        and {fold for _, _, fold in usable} == set(folds)
        and all(people[name] >= FEWEST_OUTLINED and spread[name] > 1 for name in lesions)
    )
    return Regions(region if learnable else "none", region, normal, complete=False)


def _normal_class(cases: Sequence[Case], named: str | None) -> str | None:
    """The named class, or the only one without any region, unless its name is a lesion's."""
    classes = {(case.label or "").casefold(): case.label or "" for case in cases}
    if named is not None:
        if named.casefold() not in classes:
            raise ParamsError(
                f"finder.normal_class {named!r} is no class: {suggestion(named, classes.values())}"
            )
        return classes[named.casefold()]
    bare = set(classes.values()) - {case.label for case in cases if case.region != "none"}
    bare = {name for name in bare if not NAMES_A_LESION.match(name)}
    return bare.pop() if len(bare) == 1 else None


def finder_backbone(
    settings: FinderSettings, members: Mapping[str, Member], job: Job
) -> tuple[str, int] | None:
    """The finder's backbone and the size that suits it. It is a member's, to need no other weights."""
    if settings.backbone:
        return settings.backbone, SMALLEST_SIZE
    networks = [m for m in members.values() if isinstance(m, NetworkMember) and m.pretrained]
    networks.sort(key=lambda member: member.backbone != PREFERRED_BACKBONE)
    staged = (m for m in networks if len(m.stages(job)) > 3)
    return next(((m.backbone, m.view.size) for m in staged), None)


def plan_finder(
    settings: FinderSettings,
    backbone: tuple[str, int],
    regions: Regions,
    classes: Sequence[str],
    profile: Profile,
) -> FinderPlan:
    """`profile` is that of the cases with a region."""
    (name, size), layers = backbone, settings.layers
    if name == PREFERRED_BACKBONE:
        assert profile.lesion_share is not None
        cells = max(FEWEST_CELLS, round(CELLS_ACROSS_LESION / profile.lesion_share))
        size = int(np.clip(PATCH * min(cells, profile.side // PATCH), SMALLEST_SIZE, LARGEST_SIZE))
        layers = layers or PREFERRED_LAYERS
    elif size < SMALLEST_SIZE <= profile.side:  # a member's size suits its crop, not a whole image
        size = SMALLEST_SIZE
    view = View(
        kind="whole", size=settings.size or size, remove_labels="auto", remove_calipers=True
    ).sized(profile)
    steps = int(np.clip(STEPS_AN_IMAGE * profile.cases, LEAST_STEPS, MOST_STEPS))
    # The ellipse of a box has no edge to draw better.
    close_ups = _copies(ENOUGH_CLOSE_UPS, profile) * (regions.taught_by == "mask")
    return FinderPlan(
        network=Zones(kind="zones", backbone=name, layers=layers, view=view, region="none"),
        copies=settings.copies or _copies(ENOUGH_IMAGES, profile),
        close_ups=close_ups if settings.close_ups is None else settings.close_ups,
        steps=settings.steps or steps,
        taught_by=regions.taught_by,
        normal_class=classes.index(regions.normal_class) if regions.normal_class else None,
    )


def _copies(enough: int, profile: Profile) -> int:
    return int(np.clip(round(enough / profile.cases), 1, MOST_COPIES))
