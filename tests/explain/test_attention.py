import numpy as np
import pytest
import torch
from builders import TINY, disc
from pytorch_grad_cam import GradCAM

from lesionboard.blobs import Blobs
from lesionboard.data.case import Box, Scan
from lesionboard.data.views import View
from lesionboard.explain.attention import attention
from lesionboard.explain.consistency import consistency
from lesionboard.features.zones import ZonePooling
from lesionboard.inference.architecture import Architecture
from lesionboard.inference.engine import Engine
from lesionboard.inference.sources.base import Inputs
from lesionboard.inference.sources.network import NetworkSource
from lesionboard.inference.sources.predictor import Replica
from lesionboard.inference.steps.step import chain, step
from lesionboard.learners.networks.backbone import Backbone
from lesionboard.learners.networks.export import export_parts
from lesionboard.learners.networks.recipe import Recipe
from lesionboard.learners.networks.training import Examples, train
from lesionboard.learners.ridge import CalibratedRidge

SIZE = 128
VIEW = View(kind="lesion", margin=1, size=SIZE)


def stored(backbone, name, head, folder):
    blobs = Blobs(folder)
    parts = tuple(export_parts(backbone, backbone.stops(None), blobs))
    source = NetworkSource(view=VIEW, architecture=Architecture(name=name, size=SIZE), parts=parts)
    return Replica(sources=(source,), head=blobs.put(head.to_bytes())), Engine(blobs)


def new_network(name, seed):
    torch.manual_seed(seed)
    backbone = Backbone(Architecture(name=name, size=SIZE), pretrained=False)
    backbone.half().float()  # as a bundle stores it, so that a reference has the same weights
    width = backbone.part(0, None)(torch.zeros(1, 3, SIZE, SIZE)).shape[1]
    return backbone, np.random.default_rng(seed).normal(size=(width, 2)).astype(np.float32)


def linear_head(weight):
    return chain(step("linear", weight=weight, bias=0.0), step("softmax"))


def scan_with_cue(seed, cue=True):
    """The view's crop is off centre and halves the size, so the heat has to be mapped back."""
    random = np.random.default_rng(seed)
    pixels = random.integers(0, 120, (320, 400)).astype(np.uint8)
    pixels[0, 0] = 255
    spot = disc((320, 400), (random.integers(160, 330), random.integers(80, 250)), 28)
    pixels[spot & cue] = 255
    return Scan(pixels, box=Box(120, 40, 256, 256)), spot


@pytest.mark.parametrize("name", [TINY, "test_vit"])
def test_it_agrees_with_the_grad_cam_package(name, tmp_path):
    backbone, weight = new_network(name, 0)
    replica, engine = stored(backbone, name, linear_head(weight), tmp_path)
    scan = Scan(scan_with_cue(0)[0].pixels[40:296:2, 120:376:2].copy(), box=Box(0, 0, SIZE, SIZE))
    as_grid = (
        (lambda t: t[:, 1:].reshape(1, 8, 8, -1).permute(0, 3, 1, 2)) if "vit" in name else None
    )
    pixels = torch.from_numpy(VIEW.render(scan)).permute(0, 3, 1, 2).float()
    peaks = []
    for target in (0, 1):
        towards = torch.from_numpy(weight[:, target] - weight[:, 1 - target])
        with GradCAM(
            backbone.part(0, None), [backbone.stages[backbone.explained - 1]], as_grid
        ) as reference:
            expected = reference(pixels, [lambda embedding, towards=towards: embedding @ towards])[
                0
            ]
        np.testing.assert_allclose(
            attention(Inputs(scan, engine), [replica], target).heat, expected, atol=0.01
        )
        peaks.append(expected.max())
    assert max(peaks) > 0.99


def test_a_trained_network_lights_a_planted_cue_and_random_ones_do_not(tmp_path):
    labels = np.arange(64) % 2
    pixels = np.concatenate(
        [VIEW.render(scan_with_cue(i, bool(cue))[0]) for i, cue in enumerate(labels)]
    ).transpose(0, 3, 1, 2)
    backbone, _ = new_network(TINY, 0)
    data = Examples(
        lambda rows, epoch: pixels[rows], labels, np.arange(64), np.arange(0), np.ones(2)
    )
    head, _ = train(
        backbone.part(0, None),
        data,
        Recipe(epochs=10, batch_size=8, learning_rate=0.005),
        0,
        lambda _: None,
        tmp_path / "epoch.pt",
    )

    def lift(backbone, head):
        """Mean heat on the cue, less that elsewhere in the view."""
        replica, engine = stored(backbone, TINY, head, tmp_path)
        lifts = []
        for scan, spot in map(scan_with_cue, range(100, 108)):
            heat = attention(Inputs(scan, engine), [replica], 1).heat
            assert not heat[:, :120].any()
            lifts.append(heat[spot].mean() - heat[scan.box.slices].mean())
        return np.mean(lifts)

    assert lift(backbone, head) > 0.3
    # The same head with an operation that has no gradient, so that occlusion takes over.
    assert lift(backbone, chain(head, step("soft_vote", weights=[1.0]))) > 0.2
    randomised = [new_network(TINY, seed) for seed in range(1, 7)]
    assert np.mean([lift(network, linear_head(weight)) for network, weight in randomised]) < 0.15


def test_pooled_zones_light_a_planted_cue(tmp_path):
    engine = Engine(blobs := Blobs(tmp_path))
    source = NetworkSource(
        view=VIEW,
        architecture=Architecture(name=TINY, size=SIZE),
        parts=tuple(export_parts(new_network(TINY, 0)[0], [2], blobs)),
        orientations=2,
        pooling=ZonePooling(region="none"),
    )
    labels = np.arange(64) % 2
    scans = [scan_with_cue(i, bool(cue))[0] for i, cue in enumerate(labels)]
    x = np.vstack([Inputs(scan, engine).features(source) for scan in scans])
    scaler = step("scale", centre=x.mean(axis=0), spread=x.std(axis=0) + 1e-6)
    head = chain(scaler, CalibratedRidge().fit(scaler(x), labels).to_step())
    replica = Replica(sources=(source,), head=blobs.put(head.to_bytes()))
    lifts = []
    for scan, spot in map(scan_with_cue, range(100, 108)):
        heat = attention(Inputs(scan, engine), [replica], 1).heat
        lifts.append(heat[spot].mean() - heat[scan.box.slices].mean())
    assert np.mean(lifts) > 0.2


def test_the_consistency_score_on_paper():
    mask = np.zeros((40, 40), bool)
    mask[15:25, 15:25] = True
    # 64 pixels inside, 36 on the edge, and round it 4 * 50 along the sides and 4 * 15 at the corners.
    assert consistency(np.ones((40, 40)), mask) == 64 / 360
    assert consistency(0.3 * mask, mask) == (36 + 260) / 360
