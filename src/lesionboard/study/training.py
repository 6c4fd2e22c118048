"""Training the members and the finder of a study's plan."""

import json
from statistics import mean

from lesionboard.console import progress, say
from lesionboard.diagnostics.tasks import attention_task, texture_task
from lesionboard.members.training import Training
from lesionboard.study.outputs import Study, TrainedMembers
from lesionboard.study.running import Runner
from lesionboard.study.searching import searched_members
from lesionboard.study.training_log import TrainingLog
from lesionboard.tasks.task import with_needs


def train_plan(study: Study, log: TrainingLog) -> TrainedMembers:
    plan, settled = study.plan, searched_members(study, log)
    job = study.job(plan.cases, plan.classes, plan.seed)
    training = Training.of(job, plan.regions, plan.finder, plan.refit)
    tasks = {name: training.tasks_of(settled, name) for name in settled}
    finder = training.finder_schedule
    attention = {
        name: task
        for name, own in tasks.items()
        if (task := attention_task(own.job, settled, name, own.schedule.by_fold[0][0]))
    }
    texture = texture_task(training.outlined_job, settled, training.outlined)
    goals = [*(finder.tasks if finder else []), *(t for own in tasks.values() for t in own.goals)]
    goals += [*attention.values(), *filter(None, [texture])]
    fresh = [
        n for n, own in tasks.items() if not all(t.folder.exists() for t in own.schedule.tasks)
    ]
    for name, own in tasks.items():
        log.follow_member(name, own.schedule, own.job)
    if finder:
        log.follow(None, finder.tasks)
    with Runner(study.work, study.params) as runner, progress("Training") as update:
        runner.run(goals, update, log)
    say(f"Trained {len(fresh)} of {len(tasks)} members{': ' * bool(fresh)}{', '.join(fresh)}.")

    marked = finder.collect() if finder else None
    members = {name: own.collect(name, job, marked) for name, own in tasks.items()}
    for name, task in attention.items():
        scores = json.loads((task.folder / "scores.json").read_bytes())
        members[name] = members[name].model_copy(update={"consistency": mean(scores)})
    folders = {name: task.key for name, task in attention.items()}
    keys = [task.key for task in with_needs(goals, skip_done=False)]
    return TrainedMembers(members, folders, texture.key if texture else None, marked, tasks=keys)
