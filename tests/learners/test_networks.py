import copy

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
from builders import TINY, disc, picture

from lesionboard.blobs import Blobs
from lesionboard.errors import ModelError, ParamsError
from lesionboard.inference.architecture import Architecture
from lesionboard.inference.engine import Engine
from lesionboard.learners.networks import device
from lesionboard.learners.networks.augment import Augmenter
from lesionboard.learners.networks.backbone import Backbone
from lesionboard.learners.networks.costs import COUNTED, Sizes
from lesionboard.learners.networks.depthwise import speed_up_depthwise
from lesionboard.learners.networks.export import export_parts, with_weights
from lesionboard.learners.networks.measure import measure
from lesionboard.learners.networks.recipe import Augmentation, Recipe
from lesionboard.learners.networks.training import Examples, train
from lesionboard.presets import preset_names
from lesionboard.study.create import study_document
from lesionboard.study.params import validate


def preset_architectures():
    found = {("vgg11.tv_in1k", None)}
    for preset in preset_names():
        document = study_document("any", preset)
        document["data"]["simulated_patients"] = 10
        members = validate(document).members.values()
        found |= {(m.backbone, m.architecture.pyramid) for m in members if hasattr(m, "backbone")}
    return sorted(found, key=str)


def examples(size, count=8, stopping=0):
    labels = np.arange(count) % 2
    pixels = np.random.default_rng(0).uniform(0, 200, (count, 3, size, size)).astype(np.float32)
    pixels[labels == 1, :, : size // 2] += 55
    rows = np.arange(count)
    return Examples(
        lambda batch, epoch: pixels[batch], labels, rows[stopping:], rows[:stopping], np.ones(2)
    ), pixels


@pytest.mark.parametrize(
    ("name", "pyramid"),
    [
        *[(name, None) for name in (TINY, "test_vit", "test_convnext")],
        ("test_efficientnet", "aspp2"),
        *(pytest.param(*pair, marks=pytest.mark.slow) for pair in preset_architectures()),
    ],
)
def test_train_export_and_predict(name, pyramid, tmp_path):
    torch.manual_seed(0)
    architecture, blobs = (
        Architecture(name=name, size=112 if "patch14" in name else 96, pyramid=pyramid),
        Blobs(tmp_path),
    )
    backbone = Backbone(architecture, pretrained=False)
    parts = export_parts(backbone, backbone.stops(2), blobs)
    data, pixels = examples(architecture.size)
    whole = backbone.part(0, None)
    for layer in whole.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = None  # random weights overflow under their initial statistics
    train(
        whole,
        data,
        Recipe(epochs=1, batch_size=4, learning_rate=1e-4),
        0,
        lambda _: None,
        tmp_path / "epoch.pt",
    )
    trained = with_weights(parts, backbone, blobs)
    assert trained[0].weights != parts[0].weights

    found, engine = pixels[:3], Engine(blobs)
    for part in trained:
        found = engine.run(architecture, part, found)
    expected = whole(torch.from_numpy(pixels[:3])).detach().numpy()
    assert np.abs(found - expected).max() < 1e-2 * np.abs(expected).max()


@pytest.mark.parametrize(
    "name",
    [TINY, "test_efficientnet", "test_convnext", "test_byobnet", "swin_tiny_patch4_window7_224"],
)
def test_cutting_a_network_into_stages_changes_nothing(name):
    torch.manual_seed(0)
    size = 224 if "swin" in name else 64
    backbone = Backbone(Architecture(name=name, size=size), pretrained=False)
    torch.manual_seed(0)
    original, pixels = (
        timm.create_model(name, num_classes=0).eval(),
        255 * torch.rand(1, 3, size, size),
    )
    mean, deviation = (
        torch.tensor(original.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std")
    )
    torch.testing.assert_close(
        backbone.part(0, None)(pixels),
        original((pixels / 255 - mean) / deviation),
        atol=1e-4,
        rtol=1e-3,
    )
    assert len(backbone.stages) > 3


@pytest.mark.parametrize("stride", [1, 2])
def test_the_depthwise_gradient_is_torchs(stride):
    plain = torch.nn.Conv2d(6, 6, 5, stride, padding=2, groups=6)
    quick = copy.deepcopy(plain)
    speed_up_depthwise(quick)
    x = torch.rand(3, 6, 4, 7, requires_grad=True)
    torch.testing.assert_close(
        *(
            torch.autograd.grad((layer(x) ** 2).sum(), [x, *layer.parameters()])
            for layer in (quick, plain)
        )
    )


def test_a_plateau_lowers_the_rate_and_then_training_stops(tmp_path):
    data, _ = examples(16, count=24, stopping=8)
    data.labels[:8] = 1 - data.labels[:8]  # so that learning only hurts there
    stages = torch.nn.Sequential(torch.nn.Flatten())
    recipe = Recipe(
        epochs=50,
        schedule="plateau",
        plateau_patience=2,
        early_stopping=4,
        learning_rate=1e-6,
        dropout=0,
        label_smoothing=0,
    )
    _, history = train(stages, data, recipe, 0, lambda _: None, tmp_path / "epoch.pt")
    assert [epoch["learning_rate"] for epoch in history] == pytest.approx([1e-6] * 3 + [1e-7] * 2)


def test_training_in_bfloat16_learns(monkeypatch, tmp_path):
    monkeypatch.setattr(device, "has_bfloat16", lambda _: True)
    data, pixels = examples(32, count=16)
    stages = Backbone(Architecture(name=TINY, size=32), pretrained=False).part(0, None)
    head, history = train(
        stages,
        data,
        Recipe(epochs=8, batch_size=8, learning_rate=0.01),
        0,
        lambda _: None,
        tmp_path / "epoch.pt",
    )
    assert history[-1]["loss"] < 0.8 * history[0]["loss"]
    assert np.isfinite(head(stages(torch.from_numpy(pixels)).detach().numpy())).all()


@pytest.mark.parametrize("options", [{}, {"schedule": "plateau", "early_stopping": 9}])
def test_training_goes_on_from_its_last_epoch_to_the_same_weights(options, tmp_path):
    data, _ = examples(32, count=20, stopping=4 * bool(options))
    recipe = Recipe(epochs=4, batch_size=8, **options)
    start = Backbone(Architecture(name=TINY, size=32), pretrained=False).part(0, None)
    load, epochs = data.load, []

    def attempt(name, fails_in=None):
        def failing(rows, epoch):
            epochs.append(epoch)
            if epoch == fails_in is not None:
                raise KeyboardInterrupt
            return load(rows, epoch)

        epochs.clear()
        data.load, stages = failing, copy.deepcopy(start)
        head, history = train(stages, data, recipe, 0, lambda _: None, tmp_path / name)
        return (
            head.to_bytes(),
            history,
            safetensors.torch.save({k: v.contiguous() for k, v in stages.state_dict().items()}),
        )

    unbroken = attempt("unbroken")
    with pytest.raises(KeyboardInterrupt):
        attempt("broken", fails_in=2)
    assert attempt("broken") == unbroken
    assert set(epochs) == {None, 2, 3}


@pytest.mark.parametrize("name", [path.stem for path in COUNTED.iterdir()])
def test_the_shipped_counts_are_what_measuring_gives(name, tmp_path):
    architecture = Architecture(name=name, size=224)
    assert Sizes(tmp_path)(architecture) == measure(architecture)
    assert not any(tmp_path.iterdir())


def test_augmentation_follows_its_seed():
    augmenter, image = Augmenter(Augmentation()), np.dstack([picture()] * 3)
    first, other, again = (augmenter(image, seed) for seed in ([0, 1], [0, 2], [0, 1]))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_mask_channel_moves_with_its_picture_and_keeps_its_values():
    image = np.dstack([picture(), picture(), 255 * disc().astype(np.uint8)])
    for seed in range(10):
        found = Augmenter(Augmentation(), mask_channel=True)(image, [seed])
        moved = Augmenter(Augmentation(intensity=0))(image, [seed])
        assert np.array_equal(found[..., 2], moved[..., 2])
        assert np.array_equal(found[..., :2], Augmenter(Augmentation())(image, [seed])[..., :2])


@pytest.mark.parametrize(
    ("name", "error", "remedy"),
    [
        ("resnet81.a1_in1k", ParamsError, "did you mean 'resnet"),
        ("resnet18", ParamsError, "use resnet18.a1_in1k"),
        ("resnet18.a1_in1k", ModelError, "put resnet18.a1_in1k.safetensors"),
    ],
)
def test_weights_that_cannot_be_had_are_never_replaced_by_random_ones(
    name, error, remedy, tmp_path
):
    with pytest.raises(error, match=remedy):
        Backbone(Architecture(name=name, size=64), pretrained=True, weights_dir=str(tmp_path))


def test_a_weights_file_that_was_cut_short_is_named(weights_dir, tmp_path):
    name = f"{TINY}.safetensors"
    (tmp_path / name).write_bytes((weights_dir / name).read_bytes()[:-100])
    with pytest.raises(ModelError, match=f"copy {name} again"):
        Backbone(Architecture(name=TINY, size=32), pretrained=True, weights_dir=str(tmp_path))


@pytest.mark.parametrize("tag", ["ours", "our-lab/model"])
def test_a_users_own_weights_are_loaded_under_their_tag(weights_dir, tmp_path, tag):
    name = f"{TINY.partition('.')[0]}.{tag}"
    file = tmp_path / f"{name.replace('/', '--')}.safetensors"
    file.write_bytes((weights_dir / f"{TINY}.safetensors").read_bytes())
    own, same = (
        Backbone(Architecture(name=each, size=32), pretrained=True, weights_dir=str(folder))
        for each, folder in ((name, tmp_path), (TINY, weights_dir))
    )
    for key, weights in same.state_dict().items():
        assert key.endswith(("mean", "deviation")) or torch.equal(own.state_dict()[key], weights)
    rebuilt = Backbone(Architecture(name=name, size=32), pretrained=False)
    assert rebuilt.state_dict().keys() == own.state_dict().keys()
