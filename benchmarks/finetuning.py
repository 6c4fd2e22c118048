"""Images a second in fine-tuning, against a plain timm loop: finetuning.py DATA [BACKBONE] [SIZE]

Both tune the whole network on lesion crops, with the same augmentation and batches of 16. Ours is timed
from the executor's start, so it includes imports, the export, the views and the held-out predictions.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from common import timed

from builders import cases_of  # isort: skip
from lesionboard.data.decode import read_entry
from lesionboard.data.views import View
from lesionboard.inference.engine import native_precision
from lesionboard.members.job import Job
from lesionboard.members.kinds import create_member
from lesionboard.members.workspace import Workspace
from lesionboard.runtime import cores, environment, quietly
from lesionboard.tasks.executor import run_tasks
from lesionboard.tasks.processes import processes

EPOCHS = 10


def plain_rate(cases, labels, backbone, size):
    import timm
    import torch

    from lesionboard.learners.networks.augment import Augmenter
    from lesionboard.learners.networks.recipe import Augmentation

    augmenter = Augmenter(Augmentation())

    class Crops(torch.utils.data.Dataset):
        def __len__(self):
            return len(cases)

        def __getitem__(self, index):
            crop = augmenter(View(size=size).render(read_entry(cases[index])[0])[0], [index])
            return torch.from_numpy(crop.transpose(2, 0, 1) / np.float32(255)).contiguous(), labels[
                index
            ]

    model = timm.create_model(backbone, pretrained=True, num_classes=int(labels.max()) + 1)
    optimizer = torch.optim.AdamW(model.parameters())
    loader = torch.utils.data.DataLoader(Crops(), 16, shuffle=True, num_workers=1)

    def epoch():
        for images, targets in loader:
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(images), targets).backward()
            optimizer.step()

    return len(cases) / timed(epoch, 2)[0]


def our_rate(cases, labels, backbone, size, tuned_stages):
    settings = {"backbone": backbone, "view": {"size": size}, "tuned_stages": tuned_stages}
    member = create_member({"kind": "finetune", "epochs": EPOCHS, **settings})
    with tempfile.TemporaryDirectory() as scratch, environment():
        work, numbers = Workspace(Path(scratch), Path(scratch, "cache")), np.arange(len(cases))
        job = Job(work, cases, labels, numbers, numbers % 5, seed=0, code="")
        folds = job.folds[: cores()]
        with processes(work) as executor:
            goals = [member.fit(job, fold, 0) for fold in folds]
            seconds, _ = timed(lambda: run_tasks(goals, executor, quietly))
    return EPOCHS * sum(len(fold.training) for fold in folds) / seconds


if __name__ == "__main__":
    cases = cases_of(Path(sys.argv[1]))[:256]
    labels = np.unique([case.label for case in cases], return_inverse=True)[1]
    backbone = sys.argv[2] if len(sys.argv) > 2 else "efficientnet_b0.ra_in1k"
    size = int(sys.argv[3]) if len(sys.argv) > 3 else 128
    plain = plain_rate(cases, labels, backbone, size)
    print(f"plain timm loop, float32: {plain:.0f} images a second")
    for stages, name in ((None, "the whole network"), (2, "its last two stages")):
        rate = our_rate(cases, labels, backbone, size, stages)
        print(
            f"Lesionboard, {native_precision()}, {name}: {rate:.0f}, {rate / plain:.2f} times that"
        )
