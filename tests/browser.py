"""The web page and the report, in Chromium."""

import base64
import json
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
PHONE = {"viewport": {"width": 390, "height": 700}, "has_touch": True, "is_mobile": True}
expect.set_options(timeout=60_000)

DROP = """(files) => {
  const dataTransfer = new DataTransfer();
  for (const [name, text] of files) {
    dataTransfer.items.add(new File([Uint8Array.from(atob(text), (c) => c.charCodeAt(0))], name));
  }
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
ON_SCREEN = """(points) => points.map(([x, y]) => {
  const place = new DOMPoint(x, y).matrixTransform(document.getElementById("canvas").getScreenCTM());
  return [place.x, place.y];
})"""


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@contextmanager
def visiting(browser, address, **options):
    """A page that must raise no error, and ask nothing of another host."""
    page, faults = browser.new_page(**options), []
    page.requested = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: page.requested.append(request.url))
    page.goto(address := str(address))
    yield page
    page.close()
    home = address.removesuffix("docs")
    assert not faults, [fault.stack for fault in faults]
    assert all(url.startswith((home, "data:", "blob:")) for url in page.requested)


def settled(page):
    expect(page.locator("#status")).to_be_empty()
    return page.inner_text("#result")


def drop(page, *paths):
    page.evaluate(DROP, [[Path(p).name, base64.b64encode(p.read_bytes()).decode()] for p in paths])
    return settled(page)


def on_screen(page, points):
    page.locator("#canvas").scroll_into_view_if_needed()
    return page.evaluate(ON_SCREEN, points)


def stroke(page, *points):
    """With the mouse, through points of the image."""
    first, *rest = on_screen(page, points)
    page.mouse.move(*first)
    page.mouse.down()
    for point in rest:
        page.mouse.move(*point)
    page.mouse.up()
    return settled(page)


def swipe(page, *points):
    """With a finger, likewise."""
    session = page.context.new_cdp_session(page)
    for number, (x, y) in enumerate(on_screen(page, points)):
        kind = "touchMove" if number else "touchStart"
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    return settled(page)


def downloaded(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return download.value.path().read_text("utf-8")


def saved(page):
    settled(page)
    return json.loads(downloaded(page, "Save as JSON"))
