"""Settling each member that has a `search`, before it is trained."""

import json
import shutil
from dataclasses import replace
from functools import partial
from graphlib import TopologicalSorter
from typing import Any

from lesionboard.console import progress
from lesionboard.data.profile import Profile, profile_of
from lesionboard.errors import ParamsError
from lesionboard.files import atomic
from lesionboard.members.base import Member
from lesionboard.members.search import Search, Trial
from lesionboard.members.trained import fingerprint_of
from lesionboard.members.training import Training
from lesionboard.spec import fingerprint
from lesionboard.study.outputs import Study
from lesionboard.study.running import Runner
from lesionboard.study.training_log import TrainingLog


def searched_members(study: Study, log: TrainingLog) -> dict[str, Member]:
    """The plan's members, with each fold's best settings. A finished search is kept with the study."""
    plan, members = study.plan, dict(study.plan.members)
    if not any(member.search for member in members.values()):
        return members
    # Trials' weights must not end up among the study's versioned outputs.
    work = replace(study.work, trained=study.cache / "search")
    job = study.job(plan.cases, plan.classes, plan.seed, work)
    training = Training.of(job, plan.regions, plan.finder, plan.refit)
    profile = profile_of(study.training_cases, plan.regions, work.load)
    with Runner(work, study.params) as runner:
        for name in TopologicalSorter({n: m.uses for n, m in members.items()}).static_order():
            if not (member := members[name]).search:
                continue
            own = training.tasks_of(members, name)
            key = fingerprint(member, fingerprint_of(own.schedule.tasks))
            if not (kept := study.work.trained / "searches" / f"{key}.json").exists():
                build = partial(_with_values, member, profile, members)
                with progress(f"Searching {name}") as update:

                    def report(trial: Trial, name: str = name) -> None:
                        log.trial(name, trial)
                        update(trial.number, members[name].trials)

                    search = Search(name, member, own.job, build, runner.try_all, report)
                    best = search.best_values(own.job.folds + [own.job.all_cases] * plan.refit)
                with atomic(kept) as scratch:
                    scratch.write_text(json.dumps(best))
            chosen = {int(fold): values for fold, values in json.loads(kept.read_bytes()).items()}
            for fold, values in chosen.items():
                log.chose(name, fold, values)
            by_fold = {f: _with_values(member, profile, members, v) for f, v in chosen.items()}
            members[name] = member.settled(by_fold)
    shutil.rmtree(work.trained, ignore_errors=True)
    return members


def _with_values(
    member: Member, profile: Profile, members: dict[str, Member], values: dict[str, Any]
) -> Member:
    if (adapted := member.with_values(values).adapted(profile.region)) is None:
        raise ParamsError("it needs masks, which the data lacks")
    return adapted.sized(profile).linked(members)
