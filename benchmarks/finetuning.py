"""Images a second in fine-tuning, against a plain timm loop.

    finetuning.py DATA [--backbone NAME] [--size PIXELS] [--epochs N] [--weights-dir FOLDER]

Both tune the whole network on 1,024 lesion crops, with the same augmentation and batches of 16, on a GPU
if there is one. Ours trains a fold in each worker. Start-up is all else: imports, views, the export and the
held-out predictions.
"""

import argparse
import tempfile
import time
from collections import defaultdict
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from common import timed

from builders import cases_of  # isort: skip
from lesionboard.data.decode import read_entry
from lesionboard.data.views import View
from lesionboard.members.job import Job
from lesionboard.members.kinds import create_member
from lesionboard.members.workspace import Workspace
from lesionboard.planning.budget import this_machine
from lesionboard.runtime import cores, quietly
from lesionboard.tasks.executor import run_tasks
from lesionboard.tasks.processes import processes

IMAGES, FOLDS = 1024, 8


def plain_rate(cases, labels, options):
    import timm
    import torch

    from lesionboard.learners.networks.augment import Augmenter
    from lesionboard.learners.networks.recipe import Augmentation

    augmenter, device = Augmenter(Augmentation()), "cuda" if torch.cuda.is_available() else "cpu"

    class Crops(torch.utils.data.Dataset):
        def __len__(self):
            return IMAGES

        def __getitem__(self, index):
            crop = augmenter(
                View(size=options.size).render(read_entry(cases[index])[0])[0], [index]
            )
            pixels = torch.from_numpy(crop.transpose(2, 0, 1) / np.float32(255))
            return pixels.contiguous(), labels[index]

    # Its speed does not depend on its weights.
    model = timm.create_model(options.backbone, num_classes=int(labels.max()) + 1).to(device)
    optimizer = torch.optim.AdamW(model.parameters())
    loader = torch.utils.data.DataLoader(
        Crops(), 16, shuffle=True, num_workers=max(1, cores() // 2), persistent_workers=True
    )

    def epoch():
        for images, targets in loader:
            optimizer.zero_grad()
            loss = torch.nn.functional.cross_entropy(model(images.to(device)), targets.to(device))
            loss.backward()
            optimizer.step()
        loss.item()  # waits for a GPU

    return IMAGES / timed(epoch, 2)[0]


class EpochEnds:
    def __init__(self):
        self.times = defaultdict(list)

    def reported(self, key, event):
        self.times[key].append(time.perf_counter())

    def started(self, task):
        pass

    finished = started


def our_rate(cases, labels, options):
    view = {"size": options.size}
    member = create_member(
        {"kind": "finetune", "epochs": options.epochs, "backbone": options.backbone, "view": view}
    )
    with tempfile.TemporaryDirectory() as scratch:
        work = Workspace(Path(scratch), Path(scratch, "cache"), options.weights_dir)
        numbers, ends = np.arange(len(cases)), EpochEnds()
        job = Job(work, cases, labels, numbers, numbers % FOLDS, seed=0, code="")
        with processes(work) as executor:
            goals = [member.fit(job, fold, 0) for fold in job.folds[: executor.slots]]
            run_tasks(goals, executor, quietly, watcher=ends)
    return sum(IMAGES / np.mean(np.diff(times)) for times in ends.times.values()), len(goals)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--backbone", default="efficientnet_b0.ra_in1k")
    parser.add_argument("--size", type=int, default=128)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--weights-dir")
    options = parser.parse_args()
    cases = list(islice(cycle(cases_of(options.data)), -(-IMAGES * FOLDS // (FOLDS - 1))))
    labels = np.unique([case.label for case in cases], return_inverse=True)[1]
    seconds, (rate, workers) = timed(lambda: our_rate(cases, labels, options))
    start_up = seconds - workers * options.epochs * IMAGES / rate
    print(f"Lesionboard, on {this_machine()}: {rate:.0f} images a second in {workers} worker(s)")
    print(f"  and {start_up:.0f} s of start-up")
    plain = plain_rate(cases, labels, options)
    print(f"plain timm loop, float32: {plain:.0f}, so ours is {rate / plain:.2f} times as fast")
