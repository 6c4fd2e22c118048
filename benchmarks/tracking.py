"""tracking.py STUDY: runs a new study, and gives the share of its processor time that logging took."""

import os
import resource
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
from common import measured


def watch(seconds):
    """The processor time of the relay and of the register stage, which also stores the model."""
    known = {}
    while True:
        for pid in set(psutil.pids()) - known.keys():
            with suppress(psutil.Error):
                line = " ".join(psutil.Process(pid).cmdline())
                names = [n for n in ("tracking.relay", "stage register") if n in line]
                if names or time.time() - psutil.Process(pid).create_time() > 1:
                    known[pid] = names
        for pid, names in known.items():
            with suppress(psutil.Error):
                for name in names:
                    seconds[name] = max(
                        seconds.get(name, 0), sum(psutil.Process(pid).cpu_times()[:2])
                    )
        time.sleep(0.25)


def curve_seconds():
    """The held-out passes of the tuned members: their time in the first fold, times the folds."""
    from lesionboard.learners.networks import training
    from lesionboard.members.finetune import FineTuned
    from lesionboard.members.training import Training
    from lesionboard.study.outputs import Study
    from lesionboard.tasks.running import run_task

    study, spent, plain = Study(Path()), [], training._logits

    def timed(*arguments):
        started = time.process_time()
        result = plain(*arguments)
        spent.append(time.process_time() - started)
        return result

    training._logits, plan = timed, study.plan
    job = study.job(plan.cases, plan.classes, plan.seed)
    tasks = Training.of(job, plan.regions, plan.finder, plan.refit)
    for name, member in plan.members.items():
        if isinstance(member, FineTuned):
            fit = tasks.tasks_of(plan.members, name).schedule.by_fold[0][0]
            with tempfile.TemporaryDirectory() as scratch:
                run_task(fit.function, job.work, Path(scratch, "out"), fit.arguments)
    return sum(spent) * len(job.folds)


if __name__ == "__main__":
    seconds = {}
    threading.Thread(target=watch, args=(seconds,), daemon=True).start()
    wall, _ = measured("lesionboard", "run", sys.argv[1])
    total = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) + seconds["tracking.relay"]
    os.chdir(sys.argv[1])
    os.environ["OMP_NUM_THREADS"] = "1"
    seconds["held-out curves"] = curve_seconds()
    print(f"The run: {wall:.0f} s, and {total:.0f} core-seconds")
    for name, spent in seconds.items():
        print(f"{name}: {spent:.1f} core-seconds, {spent / total:.1%}")
