from dataclasses import replace

import numpy as np
import pytest
from builders import cases_of, lesion_set

from lesionboard.data.case import Box, Scan
from lesionboard.data.profile import Profile, profile_of
from lesionboard.data.scan_cache import ScanCache
from lesionboard.data.views import View
from lesionboard.members.finder_settings import FinderSettings
from lesionboard.members.job import Job
from lesionboard.members.kinds import create_member
from lesionboard.members.training import Training
from lesionboard.members.workspace import Workspace
from lesionboard.planning.budget import Machine, TimeEstimate, fit_budget, fit_finder
from lesionboard.planning.plan import adapt
from lesionboard.planning.regions import Regions, finder_backbone, plan_finder
from lesionboard.study.create import study_document
from lesionboard.study.params import validate

TUNED = {"kind": "finetune", "backbone": "resnet18.a1_in1k", "view": {"size": 64}}


@pytest.fixture(scope="module")
def planned(tmp_path_factory):
    """The default preset's members, estimate and notes, for so many copies of one case."""
    root = tmp_path_factory.mktemp("budget")
    case = cases_of(lesion_set(root, 1))[0]
    document = study_document("any", "default")
    document["data"]["simulated_patients"] = 10

    def plan(count, minutes, region="mask", speed=2, members=None, finder=False, **gains):
        numbers = np.arange(count)
        cases = [replace(case, key=f"{number:x}") for number in numbers]
        job = Job(
            Workspace(root / "a", root / "b"),
            cases,
            numbers % 2,
            numbers,
            numbers % 5,
            seed=0,
            code="",
        )
        machine = Machine(speed, "", **gains)
        estimate = TimeEstimate(Training(job, region, None, False), count // 4, machine)
        profile = Profile(count, 2, region, 512, None if region == "none" else 0.125)
        members, notes = members or validate(document).members, []
        if finder:
            settings, regions = FinderSettings(), Regions(region, region, None, complete=True)
            backbone = finder_backbone(settings, members, job)
            wanted = plan_finder(settings, backbone, regions, ["a", "b"], profile)
            estimate = fit_finder(wanted, settings, estimate, minutes, notes)
        members = adapt(members, profile, notes, finder=finder)
        members = fit_budget(members, estimate, minutes, notes)
        return members, estimate(members), " ".join(notes)

    return plan


@pytest.mark.parametrize("region", ["mask", "box", "none"])
@pytest.mark.parametrize(("count", "minutes"), [(200, 1), (1000, 3), (2000, 12), (20_000, 12)])
def test_the_default_plan_fits_its_budget_and_uses_half_of_it(planned, region, count, minutes):
    assert minutes / 2 < planned(count, minutes, region)[1] <= minutes


@pytest.mark.parametrize(("count", "minutes"), [(300, 2), (400, 2.5), (1000, 4), (2000, 8)])
def test_the_finder_leaves_the_members_room_in_a_short_budget(planned, count, minutes):
    members, estimate, _ = planned(count, minutes, finder=True)
    assert estimate <= minutes and len(members) > 1
    assert members["efficientnetv2-lesion"].view.size == 160


def test_a_finder_that_cannot_keep_to_its_share_is_named(planned):
    assert "set finder to null" in planned(2000, 2, finder=True)[2]
    assert "set finder to null" not in planned(2000, 10, finder=True)[2]


def test_the_check_of_bfloat16_counts_toward_the_budget(planned):
    plain, checked = (planned(48, None, frozen_gain=gain)[1] for gain in (1, 1.001))
    assert checked > 1.1 * plain


def test_more_time_or_a_faster_machine_buys_more_members(planned):
    short, long, fast = (planned(2000, m, speed=s) for m, s in ((2, 2), (12, 2), (12, 64)))
    assert len(short[0]) < len(long[0]) < len(fast[0])
    assert fast[0] == planned(2000, None)[0]
    assert "Left out, to keep to the budget" in short[2]


def test_a_budget_that_cannot_be_kept_is_named(planned):
    members, minutes, notes = planned(2000, 0.1)
    assert (len(members), minutes > 0.1, "Even the smallest plan" in notes) == (1, True, True)


def test_views_follow_the_typical_lesion_at_any_resolution(tmp_path):
    profile = profile_of(cases_of(lesion_set(tmp_path, 6)), "mask", ScanCache(tmp_path / "c").load)
    assert (profile.side, profile.lesion_share) == (64, pytest.approx(23 / 64, rel=0.13))
    view = View(square=True, context=2).sized(Profile(9, 2, "box", 400, 0.25))
    for zoom in (1, 3):
        pixels = np.zeros((100 * zoom, 400 * zoom))
        small, large = (Scan(pixels, box=Box(0, 0, n * zoom, 10)) for n in (20, 300))
        assert [view.windows(scan)[0].width for scan in (small, large)] == [200 * zoom, 390 * zoom]


def test_a_gpu_speeds_up_networks_and_nothing_else(planned):
    for kind, faster in (({"kind": "texture"}, False), (TUNED, True)):
        members = {"a": create_member(kind)}
        plain, with_gpu = (planned(400, None, members=members, gpu_gain=g)[1] for g in (1, 10))
        assert with_gpu < plain / 2 if faster else with_gpu == plain


def test_a_search_counts_toward_the_budget_and_loses_trials_first(planned):
    searched = create_member(TUNED | {"search": {"dropout": [0.1, 0.5]}, "trials": 40})
    plain = planned(400, None, members={"a": create_member(TUNED)})[1]
    assert planned(400, None, members={"a": searched})[1] > 10 * plain
    members, minutes, _ = planned(400, 10 * plain, members={"a": searched})
    assert minutes <= 10 * plain and members["a"].trials < 40 and members["a"].epochs == 10
