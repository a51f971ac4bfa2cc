"""The HTML page, in a real browser."""

import shutil

import pytest
from playwright.sync_api import sync_playwright
from support import FIXTURES, write

MODELS = FIXTURES / "models"
# The text of each word, or name, that the browser drew on more than one line.
SPLIT = """names => {
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), split = [];
  while (walker.nextNode()) {
    const node = walker.currentNode, range = document.createRange();
    for (const word of node.data.matchAll(new RegExp([...names, "\\\\S+"].join("|"), "g"))) {
      range.setStart(node, word.index);
      range.setEnd(node, word.index + word[0].length);
      const tops = new Set([...range.getClientRects()].map(box => Math.round(box.top)));
      if (tops.size > 1) split.push(word[0]);
    }
  }
  return split;
}"""


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    assert program, "run tests/install_tools.sh"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def opened(browser, cli, tmp_path):
    """Opens the report of some inputs, and fails if the page loads anything or throws."""
    problems, contexts = [], []

    def open_page(*inputs, **options):
        assert cli("inspect", *inputs, "--format", "html", "-o", "report.html").code == 0
        address = (tmp_path / "report.html").as_uri()
        contexts.append(browser.new_context(offline=True, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda sent: sent.url == address or problems.append(sent.url))
        page.goto(address)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert problems == []


def section(page, title):
    return page.locator("details", has=page.get_by_role("heading", name=title, exact=True))


def column(place, number=1):
    return place.locator(f"tbody tr:visible td:nth-child({number})").all_inner_texts()


def test_search(opened):
    page = opened(MODELS)
    everything = column(page)
    search = page.get_by_role("searchbox")
    search.fill("aten::SIGMOID")
    assert set(column(page)) == {"sigmoid.out", "aten::sigmoid.out"}
    assert page.locator("output").inner_text() == f"2 of {len(everything)} rows"
    search.fill("smart_reply softmax")
    assert column(section(page, "Operators in aten")) == ["_softmax.out"]
    search.fill("long")
    assert "aten::embedding.out" in column(section(page, "Kernels by dtype"))
    assert "aten::addmm.out" not in column(page)
    search.fill("no such thing")
    assert page.locator("details:visible").count() == 0
    search.fill("")
    assert column(page) == everything


def test_sort_by_mouse_and_keyboard(opened):
    for count in (2, 1100, 30):
        write(f"in/m{count}.txt", "\n".join(f"my::op{n}" for n in range(count)))
    models = section(opened("in"), "Models")
    models.get_by_role("button", name="operators").click()
    assert column(models, 2) == ["1,100", "30", "2"]
    models.get_by_role("button", name="operators").press("Enter")
    assert column(models, 2) == ["2", "30", "1,100"]
    models.get_by_role("button", name="model").dblclick()
    assert column(models) == ["m1100", "m30", "m2"]


@pytest.mark.parametrize("script", [True, False])
def test_nothing_is_hidden(opened, script):
    for model in range(12):
        write(f"in/m{model}.txt", "\n".join(f"n{n % 9}::op{n}" for n in range(model * 9 + 1)))
    page = opened("in", java_script_enabled=script)
    text = page.locator("body").inner_text()
    assert " more" not in text
    assert ", ".join(sorted(f"m{model}" for model in range(12))) in text
    assert page.locator("tbody tr:visible").count() == page.locator("tbody tr").count() > 112
    assert page.get_by_role("searchbox").is_visible() == script


def test_no_name_is_split_at_any_width(opened):
    names = ["wake word v2", "face-detector-large-2026"]
    for name, model in zip(names, sorted(MODELS.iterdir()), strict=False):
        write(f"in/{name}.pte", model.read_bytes())
    page = opened("in", MODELS)
    for width in (240, 320, 414, 600, 768, 1024, 1600):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(SPLIT, names) == []
        assert width < 320 or page.evaluate("document.documentElement.scrollWidth") <= width
    page.set_viewport_size({"width": 320, "height": 800})
    page.evaluate(
        "document.querySelector('style').textContent += '*{white-space:normal!important}'"
    )
    assert page.evaluate(SPLIT, names) != []


def test_a_name_cannot_run_a_script(opened):
    name = "</script><img src=x onerror=alert(1)>"
    page = opened(write("m.yaml", {"operators": {"a::b": {"debug_info": [name]}}}))
    assert column(section(page, "Models")) == [name]
    assert page.locator("img").count() == 0
