"""Uses the pages of `regraft view` in headless Chromium, and leaves screenshots in SCRATCH.

usage: view.py REGRAFT CORPUS SCRATCH
"""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from playwright.sync_api import sync_playwright

REGRAFT, CORPUS, SCRATCH = (Path(argument).resolve() for argument in sys.argv[1:4])
HOSTILE = '</script><img src=x onerror="window.acted=1"><!--/* script */'
MODEL = f"""
graph(%x: f32[?, 6]) {{
  %"layer/one" = Const {{value = 1.0}}
  %"layer/two" = AddV2(%"layer/one", %"layer/one")
  %"layer/scaled" = Mul(%x, %"layer/two")
  %shape = Const {{value = [-1, 3]}} : i64[2]
  %y = Reshape(%"layer/scaled", %shape)
  %{json.dumps(HOSTILE)} = Neg(%y)
  %__proto__ = Abs(%{json.dumps(HOSTILE)})
  fetch %__proto__
}}
"""
# Whether two boxes of one scope overlap.
OVERLAPS = """() => [...document.querySelectorAll("#canvas g")].some((scope) => {
  const rects = scope.querySelectorAll(":scope > g > rect:first-child");
  const boxes = [...rects].map((rect) => rect.getBoundingClientRect());
  const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  return boxes.some((a, at) => boxes.slice(0, at).some((b) => meet(a, b)));
})"""


def view(page: Any, model: Path, *flags: str) -> None:
    path = SCRATCH / "page.html"
    subprocess.run([REGRAFT, "view", "-q", model, "-o", path, *flags], check=True, stdout=subprocess.DEVNULL)
    page.goto(path.as_uri())


def find(page: Any, name: str) -> None:
    page.fill("#search", name)
    page.press("#search", "Enter")
    assert page.inner_text("#details h1") == name
    box, canvas = page.locator("rect.selected").bounding_box(), page.locator("#canvas").bounding_box()
    assert 0 < box["x"] - canvas["x"] < canvas["width"] and 0 < box["y"] < canvas["height"], name


def marked(page: Any, mark: str) -> list[str]:
    found = page.eval_on_selector_all(f"rect.{mark}[data-node]", "all => all.map((one) => one.dataset.node)")
    return sorted(found)


def small_model(page: Any) -> None:
    (SCRATCH / "small.rg").write_text(MODEL)
    view(page, SCRATCH / "small.rg", "--target", "tf-1.3")
    assert marked(page, "blocked") == [HOSTILE, "layer/two", "y"]
    assert "f32[?, 3]" in page.locator("text.type").all_text_contents()
    page.screenshot(path=SCRATCH / "blockers.png")

    page.click("[data-scope='layer/']")
    assert marked(page, "blocked") == [HOSTILE, "y"] and page.locator("rect.scope.blocked").count() == 1
    find(page, "layer/scaled")
    page.click("[data-node='y']")
    assert "Reshape" in page.inner_text("#details .cause")
    find(page, HOSTILE)
    find(page, "__proto__")
    assert page.evaluate("window.acted") is None and page.locator("img").count() == 0

    page.click("#steps button:has-text('fold-constants')")
    assert marked(page, "changed") == ["layer/two"]
    page.click("[data-node='layer/two']")
    assert "AddV2(layer/one, layer/one)" in page.inner_text("#details")
    page.keyboard.press("ArrowLeft")
    assert page.inner_text("#details code").startswith("AddV2")


def refused_model(page: Any) -> None:
    text = 'graph(%s: string[]) {\n%p = Const {value = "a"}\n%y = RegexFullMatch(%s, %p)\nfetch %y\n}'
    (SCRATCH / "refused.rg").write_text(text)
    view(page, SCRATCH / "refused.rg", "--target", "tf-1.3")
    assert "not fixable" in page.inner_text("#blockers")
    page.locator("#steps button").last.click()
    assert "RegexFullMatch" in page.inner_text("#details pre")


def functions(page: Any) -> None:
    case = json.loads((CORPUS / "tfnet_keras_lstm/case.json").read_text())
    view(page, CORPUS / "tfnet_keras_lstm" / case["model"], "--pipeline", "inference")
    page.fill("#search", "StatefulPartitionedCall")
    page.press("#search", "Enter")
    callee = page.locator("#details h2:text('calls') + button")
    name = callee.inner_text().strip()
    callee.click()
    assert page.inner_text("#graphs .current").startswith(name)
    page.fill("#search", "")
    page.locator("#steps button").last.click()
    page.screenshot(path=SCRATCH / "functions.png")


def large_model(page: Any) -> None:
    lines = [f"%n{at + 1} = AddV2(%n{at}, %n{max(0, at - 1 - at * at % 13)})" for at in range(10_000)]
    (SCRATCH / "large.rg").write_text("graph(%n0: f32[8]) {\n" + "\n".join(lines) + "\nfetch %n10000\n}")
    start = time.perf_counter()
    view(page, SCRATCH / "large.rg")
    opened = time.perf_counter()
    find(page, "n7777")
    print(f"10,000 nodes: opened in {opened - start:.2f} s, searched in {time.perf_counter() - opened:.2f} s")
    # It is quick because only what is open is drawn.
    assert page.locator("#canvas rect").count() < 150
    page.screenshot(path=SCRATCH / "large.png")


def corpus(page: Any) -> None:
    for path in sorted(CORPUS.glob("*/case.json")):
        view(page, path.parent / json.loads(path.read_text())["model"])
        for _ in range(3):
            closed = page.locator("rect.scope:not(.open)")
            for key in closed.evaluate_all("all => all.slice(0, 3).map((one) => one.dataset.scope)"):
                page.evaluate("(key) => toggle(key)", key)
        assert page.locator("#canvas rect").count() and not page.evaluate(OVERLAPS), path.parent.name


def main() -> None:
    SCRATCH.mkdir(parents=True, exist_ok=True)
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(offline=True, viewport={"width": 1280, "height": 720})
        requests: set[str] = set()
        faults: list[Any] = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda request: requests.add(request.url))
        for check in (small_model, refused_model, functions, large_model, corpus):
            check(page)
            assert not faults and requests == {(SCRATCH / "page.html").as_uri()}, (faults, requests)
            print(f"{check.__name__}: passed")


if __name__ == "__main__":
    main()
