"""All the tasks that train a plan's members and finder, and the answers that they add up to."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from lesionboard.data.case import Region, covers
from lesionboard.inference.finder import with_normal_class
from lesionboard.members.base import Member, ViewMember
from lesionboard.members.finder import FinderSchedule, Marked
from lesionboard.members.finder_examples import stored_examples
from lesionboard.members.finder_settings import FinderPlan
from lesionboard.members.found import FoundTasks, found_tasks
from lesionboard.members.job import Job
from lesionboard.members.other_findings import other_findings_tasks, read_other_findings
from lesionboard.members.trained import Answers, Schedule, Trained
from lesionboard.tasks.task import Task


def reads_whole_image(member: Member) -> bool:
    """Whether its answer is the same whatever the region."""
    if not isinstance(member, ViewMember):
        return False
    every = [member, *member.variants()]
    return all(each.adapted("none") == each and each.view.ignores_region for each in every)


@dataclass(frozen=True)
class Training:
    """A member that reads regions learns from the outlined cases, and any other from every case."""

    every: Job
    regions: Region
    finder: FinderPlan | None
    refit: bool

    @classmethod
    def of(cls, job: Job, regions: Region, finder: FinderPlan | None, refit: bool) -> Self:
        if finder:
            job = job.with_maps(stored_examples(job, finder.network, finder.copies))
        return cls(job, regions, finder, refit)

    @cached_property
    def outlined(self) -> np.ndarray:
        """The positions of the cases with the members' kind of region."""
        has_region = np.array([covers(case.region, self.regions) for case in self.every.cases])
        if self.finder and self.regions != "none":
            has_region &= self.every.all_cases.labels != self.finder.normal_class
        return np.flatnonzero(has_region)

    @cached_property
    def outlined_job(self) -> Job:
        return self.every.subset(self.outlined)

    @cached_property
    def finder_schedule(self) -> FinderSchedule | None:
        return FinderSchedule.of(self.finder, self.every, self.refit) if self.finder else None

    def tasks_of(self, members: Mapping[str, Member], name: str) -> MemberTasks:
        member = members[name].linked(members)
        whole = reads_whole_image(member)
        job = self.every if whole else self.outlined_job
        positions = np.arange(len(job.cases)) if whole else self.outlined
        schedule = Schedule.of(member, job, self.refit)
        others = [] if self.regions == "none" else other_findings_tasks(job, schedule.by_fold)
        found = FoundTasks()
        chooses_frames = any(case.searchable for case in self.every.cases)
        if self.finder_schedule and (chooses_frames or not whole):
            finders = self.finder_schedule.by_fold
            found = found_tasks(member, job, self.every, schedule.by_fold, finders)
        return MemberTasks(job, positions, self.outlined, schedule, others, found)


@dataclass(frozen=True)
class MemberTasks:
    job: Job
    positions: np.ndarray  # of the job's cases, among every case
    outlined: np.ndarray  # likewise, of the cases whose own region is used
    schedule: Schedule
    others: list[Task]
    found: FoundTasks

    @property
    def goals(self) -> list[Task]:
        return [*self.schedule.tasks, *self.others, *self.found.answers]

    def collect(self, name: str, every: Job, marked: Marked | None) -> Trained:
        """The trained member, with its out-of-fold answers for every case in each way."""
        others = read_other_findings(self.others)
        given = {
            case: np.array([shares, *others.get(own, [])])
            for own, (case, shares) in enumerate(
                zip(self.positions.tolist(), self.schedule.out_of_fold(self.job), strict=True)
            )
        }
        trained, blobs = self.schedule.collect(name, self.job), every.work.blobs
        if marked is None:
            return trained.model_copy(update=dict(Answers.of(given, blobs)))
        alone = self.found.read() or {
            case: given[case][:1].repeat(len(marks), axis=0) for case, marks in marked.marks.items()
        }
        # A case with no region of its own is answered from its marks in both ways.
        outlined = {case: given[case] for case in self.outlined.tolist()}
        ways = [alone | outlined, alone]
        if (normal := marked.finder.normal_class) is not None:
            classes = every.all_cases.classes
            ways = [
                {
                    case: with_normal_class(p, normal, classes, marked.marks[case][0].confidence)
                    for case, p in way.items()
                }
                for way in ways
            ]
        as_supplied, from_marks = (Answers.of(way, blobs) for way in ways)
        return trained.model_copy(update=dict(as_supplied) | {"alone": from_marks})
