"""calipers.py TRAIN TEST: training where only the cancers have calipers, which are simulated.

One member learns from TRAIN with crosses drawn on its malignant lesions. It is scored on TEST as
it is, and with crosses drawn on the benign lesions alone.
"""

import sys
import tempfile
from pathlib import Path

import common  # noqa: F401
import cv2
from builders import cases_of, save, write_rows

import lesionboard
from lesionboard.data.decode import read_entry


def with_calipers(data, label, folder):
    rows = []
    for number, case in enumerate(cases_of(Path(data))):
        scan = read_entry(case)[0]
        pixels, (x, y, width, height) = scan.display().copy(), scan.box
        for end in [(x, y + height // 2), (x + width, y + height // 2)] * (case.label == label):
            cv2.drawMarker(pixels, end, (230,) * 3, cv2.MARKER_CROSS, 15, 2)
        files = {"image": pixels, "mask": scan.mask}
        row = {role: save(folder / f"{role}{number}.png", own).name for role, own in files.items()}
        rows.append(row | {"label": case.label, "patient": case.patient})
    return write_rows(folder / "labels.csv", rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        root, (train, test) = Path(scratch), sys.argv[1:]
        marked = with_calipers(train, "malignant", root / "train")
        tests = {"as it is": test, "marked": with_calipers(test, "benign", root / "test")}
        for erased in (False, True):
            view = {"size": 160, "margin": 1.6, "square": True, "remove_calipers": erased}
            member = {"kind": "zones", "backbone": "resnet18.a1_in1k", "view": view}
            settings = {"finder": None, "members": {"only": member}}
            lesionboard.run(
                study := lesionboard.init(root / str(erased), marked, settings=settings)
            )
            for name, data in tests.items():
                auc = lesionboard.evaluate(study, data).metrics["auc"].value
                print(f"remove_calipers {erased}, test set {name}: AUC {auc:.3f}")
