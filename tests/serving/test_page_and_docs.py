"""The page with models that have no finder, with a key, and as the champion changes. And /docs."""

import pytest
from browser import drop, needs_chromium, saved, settled, stroke, visiting
from builders import lesion_set, read_rows, server
from playwright.sync_api import expect

import lesionboard
from lesionboard.lifecycle.models import open_registry

pytestmark = needs_chromium


@pytest.fixture(scope="module")
def case(source):
    row = read_rows(source / "labels.csv")[3]
    return source / row["image"], source / row["mask"]


def test_the_page_asks_for_a_region_and_follows_the_champion(browser, copy, case, tmp_path):
    lesionboard.recalibrate(copy, lesion_set(tmp_path / "new", 20, views=1, first=700))
    with server("lesionboard", "serve", copy) as client, visiting(browser, client.base_url) as page:
        assert "Draw round the lesion" in drop(page, case[0])
        assert page.is_hidden("#error") and page.is_hidden("[data-tool=box]")
        assert "version 1" in stroke(page, [20, 20], [44, 20], [44, 44], [20, 44])
        drop(page, case[1])
        open_registry(copy)[0].set_champion("2")
        expect(page.locator("#result")).to_contain_text("version 2")
        expect(page.locator("#notice")).to_contain_text("version 2")
        expected = lesionboard.load(copy).predict(case[0], mask=case[1])
        assert saved(page)["answer"]["probabilities"] == pytest.approx(expected.probabilities)


def test_the_page_and_the_docs_take_the_key(browser, bundle, case):
    with server("lesionboard", "serve", bundle, LESIONBOARD_API_KEY="secret") as client:
        with visiting(browser, client.base_url) as page:
            for key, refused in (("wrong", True), ("clé 鍵", True), ("secret", False)):
                page.get_by_label("API key").fill(key)
                page.keyboard.press("Enter")
                settled(page)
                assert page.is_visible("#error") == refused
            assert "cut-off" in drop(page, *case)
        with visiting(browser, client.base_url.join("/docs")) as page:
            page.get_by_role("button", name="Authorize", exact=True).click()
            expect(page.locator(".modal-ux")).to_contain_text("X-API-Key")
            page.locator(".modal-ux input").first.fill("secret")
            page.keyboard.press("Enter")
            page.locator(".modal-ux .close-modal").click()
            page.locator('[data-path="/model"]').click()
            page.get_by_role("button", name="Try it out").click()
            page.get_by_role("button", name="Execute").click()
            expect(page.locator(".live-responses-table")).to_contain_text("malignant")
        assert client.post("/identify", files={"file": b"x"}).status_code == 401
