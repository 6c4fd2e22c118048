"""Studies with a finder, on simulated lesions. Never change one: the workers share them."""

import os

import pytest
from builders import TINY, healthy, lesion_set, read_rows, save, write_rows
from filelock import FileLock

import lesionboard

VIEW = {"kind": "lesion", "size": 32}
SETTINGS = {
    "finder": {"size": 96, "layers": [1, 2], "copies": 1, "close_ups": 1, "steps": 120},
    "members": {
        "frozen": {"kind": "frozen", "backbone": TINY, "view": VIEW},
        "whole": {"kind": "zones", "backbone": TINY, "view": {"kind": "whole", "size": 64}},
        "maps": {"kind": "maps"},
        "shape": {"kind": "shape"},
    },
    "ensemble.min_size": 4,
    "ensemble.combiners": ["soft"],
}


@pytest.fixture(scope="session")
def run_once(tmp_path_factory, study_settings):
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own

    def run(name, write_sheet, **options):
        root = shared / name
        with FileLock(shared / f"{name}.lock"):
            if not root.exists():
                sheet, settings = write_sheet(root / "source"), study_settings | SETTINGS
                lesionboard.run(
                    lesionboard.init(root / "study", sheet, settings=settings, **options)
                )
        return root / "study"

    return run


@pytest.fixture(scope="session")
def elsewhere(tmp_path_factory):
    return lesion_set(tmp_path_factory.mktemp("elsewhere"), 30, views=1, first=500)


@pytest.fixture(scope="session")
def outlined(run_once, elsewhere):
    return run_once("outlined", lambda folder: lesion_set(folder, 60), external=elsewhere)


@pytest.fixture(scope="session")
def with_normals(run_once):
    """A normal class, and one lesion in five not outlined."""

    def write_sheet(folder):
        rows = read_rows(sheet := lesion_set(folder, 90, views=1))
        for row in rows[::5]:
            row["mask"] = ""
        for number in range(30):
            save(folder / f"images/N{number}.png", healthy(9000 + number))
            case = {"image": f"images/N{number}.png", "label": "normal", "patient": f"N{number}"}
            rows.append(rows[0] | case)
        return write_rows(sheet, rows)

    return run_once("normals", write_sheet)


@pytest.fixture(scope="session")
def model(outlined):
    return lesionboard.load(outlined)


@pytest.fixture(scope="session")
def lesion(elsewhere):
    """A dark lesion's image and mask."""
    return elsewhere.parent / "images/P501-0.png", elsewhere.parent / "masks/P501-0.png"
