"""The patches of the task of tumour against parenchyma."""

import numpy as np
import pytest
from builders import cases_of, disc, picture, save, write_rows

from lesionboard.data.decode import read_entry
from lesionboard.data.readers.data_sets import read_data
from lesionboard.data.reading import Reading
from lesionboard.data.tissue import PARENCHYMA, TUMOUR, TissueTask, patch_entries
from lesionboard.errors import DataError

SHAPE = (160, 200)
LESION = disc(SHAPE, (100, 80), 30)
TASK = TissueTask(window=12, patches=500)


def sheet(folder, mask=LESION, organ=None):
    save(folder / "a.png", np.maximum(picture(0, SHAPE), 1) * (np.arange(SHAPE[1]) > 0))
    row = {"image": "a.png", "label": "x", "mask": save(folder / "mass.png", mask).name}
    if organ is not None:
        row["Organ mask"] = save(folder / "liver.png", organ).name
    write_rows(folder / "labels.csv", [row])
    return folder / "labels.csv"


def covered(path, label, **reading):
    (case,) = cases_of(path, **reading)
    pixels = np.zeros(SHAPE, bool)
    for entry in patch_entries(case, read_entry(case)[0], TASK):
        pixels[entry.box.slices] |= entry.label == label
    return pixels


def test_another_lesion_is_not_parenchyma(tmp_path):
    second = disc(SHAPE, (146, 104), 13)
    parenchyma = covered(sheet(tmp_path, LESION | second), PARENCHYMA)
    assert parenchyma.any()
    assert not (parenchyma & (LESION | second)).any()


@pytest.mark.parametrize("seed", range(4))
def test_parenchyma_lies_inside_the_organ(tmp_path, seed):
    centre = np.random.default_rng(seed).integers((70, 60), (130, 100)).tolist()
    organ = disc(SHAPE, centre, 58)
    path, ignored = sheet(tmp_path, organ=organ), {"columns": {"organ_mask": "none"}}
    parenchyma = covered(path, PARENCHYMA)
    assert parenchyma.any()
    assert not (parenchyma & ~organ).any()
    assert (covered(path, PARENCHYMA, **ignored) & ~organ).any()
    assert np.array_equal(covered(path, TUMOUR), covered(path, TUMOUR, **ignored))


def test_a_study_copies_the_organs_mask(tmp_path):
    assert "liver.png" in read_data(sheet(tmp_path, organ=LESION), Reading()).files


def test_an_organ_mask_that_does_not_fit_is_named(tmp_path):
    with pytest.raises(DataError, match=r"a\.png.*`organ_mask`"):
        covered(sheet(tmp_path, organ=disc((50, 30))), PARENCHYMA)
