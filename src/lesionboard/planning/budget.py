"""Keeping a plan to its time budget. Estimates come from counted work, never from a clock."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from lesionboard.inference.engine import PRECISION_CASES, native_precision
from lesionboard.members.base import Member
from lesionboard.members.finder import marking_ms
from lesionboard.members.finder_settings import FinderPlan, FinderSettings
from lesionboard.members.training import Training
from lesionboard.planning.plan import replace_member
from lesionboard.runtime import cores
from lesionboard.tasks.cluster import cluster_size
from lesionboard.tasks.hardware import has_gpu
from lesionboard.tasks.processes import default_workers
from lesionboard.tasks.task import Task, with_needs

# Speed in units of one AVX2 core, on which the costs were fitted. The GPU's is a guess.
GPU_SPEED = 20
# Native bfloat16 does far more for a frozen network's passes than for fine-tuning.
BFLOAT16_SPEED, BFLOAT16_FROZEN_SPEED = 1.1, 3
OTHER_STAGES_SECONDS = 35
OTHER_STAGES_SECONDS_A_CASE = 0.01
BOTH_WAYS_OVERHEAD = 1.25  # of scoring: further lesions are marked, and each way is timed
WORTHWHILE_SAVING = 0.01  # of the estimate
FINDER_SHARE = 0.45  # of the time that the budget leaves for training and scoring
OPTIONAL_STEPS = 2  # an optional member that must shrink further is better left out
FITS_A_TRIAL = 1.4  # on up to three inner folds, each with two thirds of the cases
FEWEST_TRIALS = 4

Members = dict[str, Member]


@dataclass(frozen=True)
class Machine:
    speed: float
    description: str
    frozen_gain: float = 1  # how much faster still it runs frozen networks, and the finder's heads
    gpu_gain: float = 1  # likewise, for every task that runs a network
    own_speed: float | None = None  # of the cores that score held-out cases, where others train

    def __str__(self) -> str:
        return self.description


def this_machine(on_ray: bool = False) -> Machine:
    size = cluster_size() if on_ray else None
    if size and size[0]:  # a cluster that scales up from nothing has no size to go by
        return _accelerated(*size, f"a cluster of {size[0]} core(s) and {size[1]} GPU(s)")
    if has_gpu():
        return _accelerated(default_workers(), 1, "a GPU")
    precision = native_precision()
    description = f"{cores()} core(s) in {precision}"
    if precision == "bfloat16":
        return Machine(
            cores() * BFLOAT16_SPEED, description, BFLOAT16_FROZEN_SPEED / BFLOAT16_SPEED
        )
    return Machine(cores(), description)


def _accelerated(workers: int, gpus: int, description: str) -> Machine:
    gain = GPU_SPEED * gpus / workers if gpus else 1
    return Machine(workers, description, gpu_gain=gain, own_speed=cores())


class TimeEstimate:
    """The minutes of a whole run, in which `scored` test and external cases are predicted too."""

    def __init__(self, training: Training, scored: int, machine: Machine) -> None:
        self.training, self.scored, self.machine = training, scored, machine
        self._seconds: dict[str, dict[str, float]] = {}
        self._scored = self._scoring_cases()
        self._finder = self._finder_seconds()

    def __call__(self, members: Members) -> float:
        shared = {key: s for name in members for key, s in self._tasks(members, name).items()}
        cases = len(self.training.every.cases) + self.scored
        rest = OTHER_STAGES_SECONDS + OTHER_STAGES_SECONDS_A_CASE * cases
        return (sum((shared | self._finder).values()) / self.machine.speed + rest) / 60

    def _scoring_cases(self) -> float:
        """All that is predicted after training, as a number of cases for the cores that train."""
        machine, both_ways = self.machine, self.training.finder is not None
        cases = self.scored * (BOTH_WAYS_OVERHEAD if both_ways else 1)
        if machine.frozen_gain > 1:  # bfloat16 is checked against float32, in one way
            checked = min(PRECISION_CASES, len(self.training.every.cases))
            cases += checked * (1 + machine.frozen_gain) / (1 + both_ways)
        return cases * machine.speed / (machine.own_speed or machine.speed)

    def _finder_seconds(self) -> dict[str, float]:
        """A scored case takes one pass and its marking, whatever the copies that were learnt from."""
        plan, schedule = self.training.finder, self.training.finder_schedule
        if not (plan and schedule):
            return {}
        job, machine = self.training.every, self.machine
        gain = machine.frozen_gain * machine.gpu_gain
        seconds = {
            task.key: task.seconds / (gain if task.accelerated else 1)
            for task in with_needs(schedule.tasks, skip_done=False)
        }
        ms = plan.network.network_ms(job) + marking_ms(plan, job)
        return seconds | {"marking": self._scored * ms / 1000 / machine.frozen_gain}

    def _tasks(self, members: Members, name: str) -> dict[str, float]:
        """Each task's estimated seconds. Cached, since the search asks for a member hundreds of times."""
        if (key := _with_parts(members, name)) not in self._seconds:
            tasks = self.training.tasks_of(members, name)
            self._seconds[key] = self._seconds_of(tasks.goals, tasks.found.passes)
            if members[name].search:
                self._seconds[key][key] = members[name].trials * self._trial_seconds(members, name)
        return self._seconds[key]

    def _trial_seconds(self, members: Members, name: str) -> float:
        """For all folds. Work that every variant shares is done once, and is counted elsewhere."""
        each = [
            self._seconds_of(self.training.tasks_of(members | {name: variant}, name).schedule.tasks)
            for variant in members[name].variants()
        ]
        shared = set.intersection(*map(set, each))
        own = [sum(s for key, s in seconds.items() if key not in shared) for seconds in each]
        return FITS_A_TRIAL * sum(own) / len(own)

    def _seconds_of(self, goals: list[Task], predicting: Sequence[Task] = ()) -> dict[str, float]:
        """A pass over the training cases, cached or `predicting`, is repeated for the scored ones."""
        job, machine, seconds = self.training.every, self.machine, {}
        scoring = self._scored / len(job.cases)
        for task in with_needs(goals, skip_done=False):
            is_pass = task in predicting or task.folder.is_relative_to(job.work.cache)
            gain = machine.frozen_gain if task.accelerated and is_pass else 1
            training = 1 / machine.gpu_gain if task.accelerated else 1
            seconds[task.key] = task.seconds * (training + is_pass * scoring) / gain
        return seconds


def fit_finder(
    wanted: FinderPlan,
    fixed: FinderSettings,
    without: TimeEstimate,
    minutes: float | None,
    notes: list[str],
) -> TimeEstimate:
    """The estimate with a finder, which is shrunk to its share of the budget."""
    finder, base, other_stages = wanted, without.training, without({})
    while True:
        training = Training.of(base.every, base.regions, finder, base.refit)
        estimate = TimeEstimate(training, without.scored, without.machine)
        own = estimate({}) - other_stages
        if not minutes or own <= FINDER_SHARE * (minutes - other_stages):
            return estimate
        if not (cheaper := finder.cheaper(fixed)):
            notes.append(
                f"The finder takes {own:.1f} of the {minutes:g} minutes. For stronger members, raise "
                "budget_minutes, or set finder to null."
            )
            return estimate
        finder = cheaper


def _with_parts(members: Members, name: str) -> str:
    return members[name].model_dump_json() + "".join(
        _with_parts(members, n) for n in members[name].uses
    )


def fit_budget(
    wanted: Members, estimate: Callable[[Members], float], minutes: float | None, notes: list[str]
) -> Members:
    """Keep the required members, shrunk if need be, then add each optional one that still fits."""
    if minutes is None or estimate(wanted) <= minutes:
        return wanted
    used = {name for member in wanted.values() for name in member.uses}
    members = {n: m for n, m in wanted.items() if not m.optional or n in used}
    members = members or dict([next(iter(wanted.items()))])
    spare, left_out = [name for name in wanted if name not in members], []
    while (now := estimate(members)) > minutes:
        if not (name := _best_to_shrink(members, estimate, now)):
            notes.append(
                f"Even the smallest plan needs more than the budget of {minutes:g} minutes."
            )
            break
        replace_member(members, name, _cheaper(members[name]) or members[name], used, notes)
    for name in spare:
        steps = _steps_down(wanted[name])[: 1 + OPTIONAL_STEPS]
        usable = members.keys() >= set(wanted[name].uses)
        fitting = (step for step in steps if usable and estimate(members | {name: step}) <= minutes)
        if step := next(fitting, None):
            members[name] = wanted[name]
            replace_member(members, name, step, used, notes)
        else:
            left_out.append(name)
    if left_out:
        notes.append(f"Left out, to keep to the budget: {', '.join(left_out)}.")
    return {name: members[name] for name in wanted if name in members}


def _cheaper(member: Member) -> Member | None:
    if member.search and member.trials > FEWEST_TRIALS:
        return member.model_copy(update={"trials": max(FEWEST_TRIALS, member.trials * 2 // 3)})
    return member.cheaper()


def _steps_down(member: Member) -> list[Member]:
    steps = [member]
    while step := _cheaper(steps[-1]):
        steps.append(step)
    return steps


def _best_to_shrink(
    members: Members, estimate: Callable[[Members], float], now: float
) -> str | None:
    """The member with the most to save. Those that share its work are counted as shrinking too."""
    smallest = {name: _steps_down(member)[-1] for name, member in members.items()}
    floor = estimate(smallest)
    savings = {
        name: estimate(smallest | {name: member}) - floor
        for name, member in members.items()
        if member != smallest[name]
    }
    if not savings or now - floor < WORTHWHILE_SAVING * now:
        return None
    return max(savings, key=savings.__getitem__)
