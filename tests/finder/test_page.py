"""The web page as a radiologist uses it, against the command's answers."""

import json

import numpy as np
import pytest
from browser import (
    PHONE,
    downloaded,
    drop,
    needs_chromium,
    on_screen,
    saved,
    settled,
    stroke,
    swipe,
    visiting,
)
from builders import disc, healthy, read_rows, save, server
from PIL import Image
from playwright.sync_api import expect

import lesionboard

pytestmark = needs_chromium
SQUARE = [[20, 20], [44, 20], [44, 44], [20, 44]]


@pytest.fixture(scope="module")
def address(outlined):
    with server("lesionboard", "serve", outlined / "outputs/bundle") as client:
        yield client.base_url


@pytest.fixture
def page(browser, address):
    with visiting(browser, address) as opened:
        yield opened


@pytest.fixture
def agrees(outlined, tmp_path):
    """Checks a page against the row that `predict` writes."""

    def check(page, image, **options):
        lesionboard.predict(outlined / "outputs/bundle", image, tmp_path / "out.csv", **options)
        row, answer = read_rows(tmp_path / "out.csv")[0], saved(page)["answer"]
        assert page.inner_text("#prediction") == row["prediction"]
        assert answer["probabilities"]["malignant"] == pytest.approx(
            float(row["p_malignant"]), abs=1e-4
        )
        assert (answer["frame"], answer["region"]) == (int(row["frame"]), row["region"])
        return answer

    return check


@pytest.fixture
def loop(lesion, tmp_path):
    """Seven frames with a lesion in frame 5, and its mask volume."""
    stacks = [healthy(seed) for seed in range(7)], [np.zeros((64, 64), np.uint8)] * 7
    paths = tmp_path / "loop.tiff", tmp_path / "labels.tiff"
    for frames, source, path in zip(stacks, lesion, paths, strict=True):
        frames[5] = np.array(Image.open(source))
        first, *rest = map(Image.fromarray, frames)
        first.save(path, save_all=True, append_images=rest)
    return paths


def as_mask(points, folder):
    (folder / "outline.json").write_text(json.dumps(points))
    return folder / "outline.json"


def test_a_dropped_image_is_answered_under_its_own_name(page, agrees, lesion):
    page.set_input_files("#image", lesion[0].with_name("P502-0.png"))
    assert "P502-0.png" in settled(page)
    said = drop(page, lesion[0])
    answer = agrees(page, lesion[0])
    assert "P501-0.png" in said and "P502" not in page.inner_text("body")
    side = "above" if answer["above_threshold"] else "below"
    assert f"is {side} this model's" in said and "cut-off" in said
    layers = page.locator("#canvas image"), page.locator("#canvas .found")
    assert [layer.count() for layer in layers] == [2, len(answer["findings"])]
    page.uncheck("#show-heat")
    page.uncheck("#show-outlines")
    assert [layer.count() for layer in layers] == [1, 0]


def test_a_late_answer_is_not_shown_for_the_next_image(page, lesion):
    held = []
    page.route("**/predict", lambda route: held.append(route), times=1)
    with page.expect_request("**/predict"):
        page.set_input_files("#image", lesion[0].with_name("P502-0.png"))
    page.route("**/preview", lambda route: held.append(route))
    with page.expect_request("**/preview"):
        page.set_input_files("#image", lesion)
    page.wait_for_timeout(200)
    with page.expect_request("**/preview"):  # the mask's, which keeps the new case waiting
        held[1].continue_()
    held[0].continue_()
    page.wait_for_timeout(1500)
    assert page.is_hidden("#result")


def test_a_slip_keeps_the_outline_and_each_change_can_be_undone(page, agrees, lesion, tmp_path):
    alone = drop(page, lesion[0])
    clicked = stroke(page, [30, 30])
    agrees(page, lesion[0], click=(30, 30))
    drawn = stroke(page, *SQUARE)
    agrees(page, lesion[0], mask=as_mask(SQUARE, tmp_path))
    ((x, y),) = on_screen(page, [[8, 8]])
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 2, y + 2)
    page.mouse.up()
    assert settled(page) == drawn == stroke(page, [5, 5], [30, 6], [58, 5])

    page.get_by_role("button", name="Adjust").click()
    stroke(page, [44, 32], [50, 32])
    corners = np.array(saved(page)["images"][0]["outline"])
    assert (corners[:, 0].min(), corners[:, 0].max()) == (20, 50)
    for earlier in (drawn, clicked, alone):
        page.get_by_role("button", name="Undo").click()
        assert settled(page) == earlier


def test_a_loop_is_searched_or_follows_its_mask_or_a_typed_frame(page, agrees, loop, tmp_path):
    drop(page, loop[0])
    assert page.input_value("#frame") == str(agrees(page, loop[0])["frame"])
    drop(page, loop[1])
    assert agrees(page, loop[0], mask=loop[1])["frame"] == int(page.input_value("#frame")) == 5
    page.get_by_role("button", name="Remove the mask").click()
    settled(page)
    page.locator("#frame").select_text()
    page.keyboard.type("2")
    settled(page)
    stroke(page, *SQUARE)
    agrees(page, loop[0], frame=2, mask=as_mask(SQUARE, tmp_path))
    page.get_by_role("button", name="Clear").click()
    settled(page)
    page.locator("#slider").fill("0")
    page.get_by_role("button", name="Classify frame 0").click()
    agrees(page, loop[0], frame=0)
    drop(page, flat := save(tmp_path / "flat.png", disc((64, 64))))
    agrees(page, loop[0], frame=0, mask=flat)


def test_a_dropped_mask_is_used_and_a_wrong_one_changes_nothing(page, agrees, lesion, tmp_path):
    drop(page, lesion[1])
    expect(page.locator("#error")).to_contain_text("looks like a mask")
    for drops in ([lesion[::-1]], [lesion[:1], lesion[1:]]):
        said = [drop(page, *files) for files in drops][-1]
        agrees(page, lesion[0], mask=lesion[1])
    page.set_input_files("#mask", save(tmp_path / "small.png", disc()))
    expect(page.locator("#error")).to_contain_text("its size is 64 x 48")
    assert settled(page) == said and page.is_visible("#canvas")

    labels = disc((64, 64), (16, 16)) + 2 * disc((64, 64), (44, 44))
    drop(page, labelled := save(tmp_path / "organs.png", labels.astype(np.uint8)))
    assert "2 labels (1, 2)" in (error := page.inner_text("#error")) and "`" not in error
    page.get_by_label("label in the mask").fill("2")
    page.keyboard.press("Enter")
    agrees(page, lesion[0], mask=labelled, mask_label="2")


def test_an_image_of_the_wrong_kind_gets_no_class(page, tmp_path):
    squares = np.kron(np.random.default_rng(0).integers(0, 256, (32, 32)), np.ones((2, 2)))
    said = drop(page, save(tmp_path / "pattern.png", squares.astype(np.uint8)))
    assert "not the kind of image" in said
    assert not any(word in said for word in ("benign", "malignant", "%"))
    assert page.is_hidden("#save") and not page.locator("#canvas .found").count()


def test_failures_are_told_in_plain_words_and_a_double_click_asks_once(page, lesion, tmp_path):
    said = drop(page, lesion[0])
    (tmp_path / "notes.doc").write_text("no image")
    assert drop(page, tmp_path / "notes.doc") == said
    expect(page.locator("#error")).to_contain_text("notes.doc was not used. The image is not PNG")
    failures = {
        "cannot be reached": lambda route: route.abort(),
        "could not answer": lambda route: route.fulfill(status=502, body="<html>"),
        "could not answer.": lambda route: route.fulfill(body="<html>a proxy's page"),
    }
    for words, failure in failures.items():
        page.route("**/predict", failure, times=1)
        page.click("#classify")
        assert not settled(page) and words in page.inner_text("#error")
    held = []
    page.route("**/predict", lambda route: held.append(route))
    with page.expect_request("**/predict"):
        page.dblclick("#classify", force=True)
    expect(page.locator("#status")).to_have_text("Classifying…")
    page.wait_for_timeout(300)
    (only,) = held
    only.continue_()
    assert settled(page) == said and page.is_hidden("#error")


def test_a_finger_scrolls_unless_a_tool_was_tapped(browser, address, lesion):
    with visiting(browser, address, **PHONE) as page:
        drop(page, lesion[0])
        page.get_by_role("button", name="Outline").tap()
        drawn = swipe(page, *SQUARE)
        assert "for your outline" in drawn
        page.evaluate("scrollTo(0, 0)")
        assert swipe(page, *([30, y] for y in range(60, 0, -10))) == drawn
        assert page.evaluate("scrollY") > 100
        assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_it_works_by_keyboard(page, agrees, lesion):
    def tab_to(selector):
        for _ in range(30):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"{selector} cannot be reached")

    page.on("filechooser", lambda chooser: chooser.set_files(lesion[0]))
    settled(page)
    tab_to("#choose-image")
    page.keyboard.press("Enter")
    expect(page.locator("#prediction")).to_be_visible()
    tab_to("[data-tool=box]")
    page.keyboard.press("Enter")
    tab_to("#canvas")
    there, back = ["Shift+ArrowLeft", "Shift+ArrowUp"], ["Shift+ArrowRight", "Shift+ArrowDown"]
    for key in [*there * 3, "Space", *back * 6, "Enter"]:
        page.keyboard.press(key)
    box = saved(page)["images"][0]["box"]
    assert box[0] + box[2] / 2 == pytest.approx(32, abs=1)
    agrees(page, lesion[0], box=tuple(box))


def test_the_saved_result_stands_alone_and_keeps_names_as_text(page, browser, lesion, tmp_path):
    named = tmp_path / "<b>é.png"
    named.write_bytes(lesion[0].read_bytes())
    said = drop(page, named)
    (tmp_path / "saved.html").write_text(downloaded(page, "Save the result"), "utf-8")
    with visiting(browser, (tmp_path / "saved.html").as_uri()) as copy:
        assert copy.inner_text("#result") == said and "<b>é.png" in said
        assert copy.locator("svg image").count() == 2 and copy.locator("svg").is_visible()


def test_a_model_with_a_normal_class_may_find_nothing(browser, with_normals, tmp_path):
    bundle = with_normals / "outputs/bundle"
    images = (save(tmp_path / f"{seed}.png", healthy(seed)) for seed in range(10))
    model = lesionboard.load(bundle)
    image = next(each for each in images if model.predict(each).region == "none")
    with (
        server("lesionboard", "serve", bundle) as client,
        visiting(browser, client.base_url) as page,
    ):
        assert "No lesion was found" in drop(page, image)
        assert page.inner_text("#prediction") == model.predict(image).prediction
        assert page.locator("#result progress").count() == 3
