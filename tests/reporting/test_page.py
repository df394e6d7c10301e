"""The page, in headless Chromium, on a desktop's screen and a phone's."""

import csv
import io
import json
import re
import shutil
from base64 import b64decode

import pytest
from markdown_it import MarkdownIt
from pypdf import PdfReader
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.reporting import build
from tests.reporting.browsing import SCREENS, Browser
from tests.support import statement

MARKUP = "</script><script>window.ran = 1</script><img src=x onerror='window.ran = 1'> {{7*7}} $^$"
FORMULA = '=1+1|*[x](y)_\\~%#"&'
POSTS = [
    "It\u2019s a \u201cgreat\u201d   plan \u2014 caf\u00e9s agree",
    "Fish &amp; chips &lt;3",
    "Salt &amp;amp; vinegar",
    MARKUP,
]
ROWS = [(f"{n} {POSTS[n % 4]}.", "R&amp;D", STANCES[n % 3]) for n in range(53)]
_pages = {}


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    driver = shutil.which("chromedriver")
    if not driver:
        pytest.skip("needs Chromium and its chromedriver")
    with Browser(driver, tmp_path_factory.mktemp("downloads")) as running:
        yield running


ON_EACH_SCREEN = pytest.mark.parametrize("browser", SCREENS, indirect=True)


@pytest.fixture
def browser(chromium, request):
    chromium.use_screen(getattr(request, "param", "desktop"))
    chromium.get_log("browser"), chromium.get_log("performance")
    yield chromium
    assert chromium.get_log("browser") == []


@pytest.fixture
def page(save_run, gold_file, stance, tmp_path):
    """Gives the address of a report of that kind, which is made once."""

    def mixed():
        options = {"metadata": gold_file(ROWS)}
        save_run("a", "stance_custom_cot", "stance_custom_fsp", "stance_custom_fsp_ll", **options)
        save_run(MARKUP, "stance_custom_cot", reply=lambda prompt: MARKUP, **options)
        leak = {"edit": lambda metadata: metadata["stance_record"].update(leaked_rows=3)}
        save_run(FORMULA, "stance_custom_cot", **options, **leak)
        save_run(
            "b", "stance_custom_cot", reply=lambda p: STANCES[len(statement(p)) % 3], **options
        )
        save_run("cut", "stance_demo_cot", limit=1, with_samples=False)
        save_run("whole", "stance_demo_cot", limit=2)

    def many_models():
        first = json.loads((path := save_run("m", "stance_demo_fsp")).read_text())
        for number in range(30):
            folder = shutil.copytree(path.parent, tmp_path / f"runs/{number}")
            first["config"]["model_args"] = {"pretrained": f"a-long-maker/{'name-' * 9}{number}"}
            (folder / path.name).write_text(json.dumps(first))

    def many_datasets():
        path = save_run("a-long-maker/a-long-name", "stance_demo_context_question")
        for number in range(14):
            other = path.read_text().replace('"demo"', f'"perspectrum{number}"')
            path.with_name(f"results_{number}.json").write_text(other)

    kinds = {
        "mixed": mixed,
        "one run": lambda: save_run("a", "stance_demo_fsp"),
        "no samples": lambda: [save_run(n, "stance_demo_fsp", with_samples=False) for n in "ab"],
        "many models": many_models,
        "many datasets": many_datasets,
    }

    def address(kind="mixed"):
        if kind not in _pages:
            kinds[kind]()
            assert stance(f"report runs --output '{kind}.html' --output '{kind}.csv'").code == 0
            _pages[kind] = tmp_path / f"{kind}.html"
            shutil.rmtree(tmp_path / "runs")
        return _pages[kind].as_uri()

    return address


def true_score(model, mode="generated", scheme="cot"):
    rows = csv.DictReader(_pages["mixed"].with_suffix(".csv").open())
    (row,) = (r for r in rows if (r["model"], r["mode"], r["scheme"]) == (model, mode, scheme))
    return f"{float(row['macro_f1']):.3f} ["


def test_it_works_offline_and_shows_markup_as_text(browser, page):
    browser.open(url := page())
    assert MARKUP in browser.one("#board-1").text and MARKUP in browser.choose(
        "pairs", model=MARKUP
    )
    assert MARKUP in browser.choose("run", model=MARKUP)
    assert "holds 48 of these runs' 48 errors" in browser.choose("errors", model=MARKUP)
    browser.one("#errors summary").click()
    assert f"reasoning: output\n{MARKUP}" in browser.text_of("errors")
    assert "and 0 match" in browser.choose("errors", answer="agree")
    other_board = Select(browser.one("#errors [name=board]")).options[1].text
    assert "No samples" in browser.choose("errors", board=other_board)
    assert browser.execute_script("return window.ran") is None
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    sent = [e["params"]["request"] for e in events if e["method"] == "Network.requestWillBeSent"]
    assert {each["url"] for each in sent if not each["url"].startswith("data:")} == {url}


@pytest.mark.parametrize("kind", ["mixed", "one run", "no samples", "many models"])
@ON_EACH_SCREEN
def test_it_opens_on_its_findings_and_nothing_is_too_wide_or_too_small(browser, page, kind):
    browser.open(page(kind))
    width, height = browser.execute_script("return [innerWidth, innerHeight]")
    sentences = browser.every("#board-1 .findings > p:not(.note)")
    assert "macro-F1 of" in sentences[0].text and "baseline" in browser.one(".findings").text
    assert all(each.rect["y"] + each.rect["height"] < height for each in sentences)
    assert browser.execute_script("return document.documentElement.scrollWidth") <= width
    images = browser.execute_script(
        "return [...document.images].filter((each) => each.checkVisibility())"
        ".map((each) => [each.currentSrc, each.width, each.naturalWidth])"
    )
    assert images
    for source, shown, natural in images:
        drawing = b64decode(source.partition(",")[2]).decode()
        assert shown == natural <= width
        assert min(map(float, re.findall(r"font(?:-size)?: [^;\"]*?([\d.]+)px", drawing))) >= 9
        assert ">model<" in drawing and "Macro-F1 on" in drawing  # an axis, and the title


@pytest.mark.parametrize("how", ["back", "reload", "link", "a changed address"])
def test_the_choices_and_the_numbers_come_back_together(browser, page, how):
    browser.open(url := page())
    sections = ("pairs", "run", "errors")
    browser.choose("pairs", model="a", scheme="cot", against="b under cot")
    assert true_score("a", "calibrated", "fsp") in browser.choose(
        "run", model="a", scheme="fsp_ll calibrated"
    )
    browser.choose("errors", model=MARKUP, gold="agree")
    browser.search("fish & chips")
    browser.one("#board-1-maps-2 summary").click()
    browser.one("nav a[href^='#run']").click()
    before = [(browser.chosen(each), browser.text_of(each)) for each in sections]
    link = browser.current_url
    if how == "back":
        browser.get(page("one run"))
        browser.back()
    elif how == "reload":
        browser.refresh()
    elif how == "link":
        browser.open(link)
    else:
        browser.open(url)
        browser.get(link)
    WebDriverWait(browser, 5, 0.02).until(
        lambda _: [(browser.chosen(each), browser.text_of(each)) for each in sections] == before
    )
    assert browser.one("#board-1-maps-2").get_attribute("open")
    assert set(browser.one("#pairs h3").text.split(" against ")) == {"a under cot", "b under cot"}


def test_a_link_to_a_run_that_is_not_there_says_so(browser, page):
    browser.open(f"{page()}#run&run.model=gone")
    assert "has no model gone" in browser.text_of("run")
    assert "has no" not in browser.choose("run", model=MARKUP)


def test_print_has_the_notes_and_every_closed_section(browser, page):
    browser.open(page())
    browser.choose("errors", model="a", scheme="cot")
    closed = len(browser.every("details:not([open])"))
    printed = browser.execute_cdp_cmd("Page.printToPDF", {})["data"]
    pages = PdfReader(io.BytesIO(b64decode(printed))).pages
    text = "".join("".join(each.extract_text().split()) for each in pages)
    for wanted in (
        "Accuracy on valid answers only on custom",
        "reasoning: output",
        "trained on these rows",
    ):
        assert wanted.replace(" ", "") in text
    assert len(browser.every("details:not([open])")) == closed > 4


@pytest.mark.parametrize("kind", ["mixed", "many models", "many datasets"])
def test_no_column_runs_off_the_paper(browser, page, kind):
    """Text past the edge is in a PDF all the same, so the layout is measured."""
    browser.open(page(kind))
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    paper = {"width": 680, "height": 900, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", paper)
    edges = browser.execute_script(
        "return [...document.querySelectorAll('td, img')]"
        ".map((each) => each.getBoundingClientRect().right)"
    )
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": ""})
    assert max(edges) <= 680


def test_the_table_of_schemes_agrees_with_the_leaderboard(browser, page):
    browser.open(page())
    own = [row for row in browser.cells("#board-1-leaderboard") if row[1] == "a"]
    ((_, count, _, best, worst, _),) = browser.cells("#board-1-schemes")[1:]
    assert int(count) == len(own) == 4
    assert [best, worst] == [f"{own[end][3].split()[0]} {own[end][2]}" for end in (0, -1)]
    references = [row for row in browser.cells("#board-1-leaderboard") if row[-1] == "reference"]
    assert len(references) == 3 and all(" [" in row[3] and "p" in row[4] for row in references)


@pytest.mark.parametrize("scheme", ["fsp_ll", "fsp_ll calibrated"])
def test_an_error_shows_the_numbers_that_gave_its_answer(browser, page, scheme):
    browser.open(page())
    shown = browser.choose("errors", model="a", scheme=scheme)
    errors = re.findall(r"answered (\w+).*\n(calibrated )?probabilities: (.*)", shown)
    assert len(errors) == 10
    for answer, calibrated, numbers in errors:
        by_stance = {stance: float(value) for stance, value in map(str.split, numbers.split(", "))}
        assert by_stance[answer] == max(by_stance.values())
        assert bool(calibrated) == ("calibrated" in scheme)


def test_a_search_finds_a_post_however_it_is_typed(browser, page):
    browser.open(page())
    browser.choose("errors", model=MARKUP)
    spellings = {
        "great": [" it's a ", "IT\u2019S", '"great" plan - cafes', "caf\u00e9s  agree "],
        "Fish & chips <3": ["fish & chips <3"],
        "Salt & vinegar": ["salt & v"],
    }
    for shown, typed in spellings.items():
        for each in typed:
            found = browser.search(each)
            assert re.search(r"and 1\d match", found) and shown in found, each
            assert "&amp;" not in found and "on R&D" in found
    assert "and 0 match" in browser.search("no such post")
    assert browser.cells("#run .table:last-child")[1][0] == "R&D"


@ON_EACH_SCREEN
def test_the_keyboard_reaches_and_works_every_control(browser, page):
    browser.open(page())
    unreached = browser.execute_script(
        """return [...document.querySelectorAll("body *")].filter((each) =>
            each.checkVisibility() && each.tabIndex < 0 && (each.onclick || each.onchange ||
              (each.scrollWidth > each.clientWidth + 1 &&
                getComputedStyle(each).overflowX === "auto"))
        ).map((each) => each.outerHTML)"""
    )
    assert unreached == []

    def keys(*pressed):
        ActionChains(browser).send_keys(*pressed).perform()
        return browser.switch_to.active_element

    browser.one("nav a[href^='#run']").send_keys(Keys.ENTER)
    WebDriverWait(browser, 5, 0.02).until(lambda _: keys().get_attribute("id") == "run")
    before = browser.text_of("run")
    assert keys(Keys.TAB * 3, Keys.ARROW_DOWN).get_attribute("name") == "model"
    assert browser.text_of("run") != before
    browser.choose("errors", model=MARKUP)
    for _ in range(4):
        browser.one("#errors .more").send_keys(Keys.ENTER)
    assert len(browser.every("#errors article")) == 48 and keys().tag_name == "article"
    assert keys(Keys.TAB, Keys.ENTER).find_element("xpath", "..").get_attribute("open")
    browser.one(".findings .term").send_keys(Keys.ENTER)
    assert browser.one("#meaning").is_displayed()
    keys(Keys.ESCAPE)
    assert not browser.one("#meaning").is_displayed()


@ON_EACH_SCREEN
def test_a_term_is_explained_where_it_appears(browser, page):
    browser.open(page())
    terms = {each.text: each for each in browser.every("#board-1-leaderboard .term")}
    assert {"macro-F1", "[95%]", "scheme", "valid", "p", "fsp", "_ll", "tfidf"} <= set(terms)
    terms["valid"].click()
    assert browser.one("#meaning").text.startswith("valid: A valid answer is")


def test_every_table_and_figure_can_be_taken_away(browser, page):
    browser.open(page())
    assert len(browser.every(".table .saving")) == len(browser.every("table")) > 8
    assert len(browser.every("figure .saving")) == len(browser.every("img")) > 5
    within = "#board-1-leaderboard"
    head, *rows = browser.cells(within)

    name, content = browser.downloaded(within, "Download")
    saved = list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))
    assert name.startswith("leaderboard-all-rows") and "* Not ranked" in saved[-1]["table notes"]
    assert [row["model"] for row in saved] == [r[1].replace("=1+", "'=1+") for r in rows]
    assert "{macro-F1} [{macro-F1 low}, {macro-F1 high}]".format_map(saved[0]) == rows[0][3]

    Select(browser.one(f"{within} select")).select_by_visible_text("Markdown")
    browser.press(within, "Copy")
    WebDriverWait(browser, 5, 0.02).until(lambda _: "Copied" in browser.one(within).text)
    copied = browser.execute_async_script("navigator.clipboard.readText().then(arguments[0])")
    tokens = MarkdownIt().enable("table").parse(copied.partition("\n\n")[0])
    cells = [each.children for each in tokens if each.type == "inline"]
    assert {part.type for cell in cells for part in cell} == {"text"}
    assert ["".join(p.content for p in c) for c in cells] == [c for r in (head, *rows) for c in r]

    Select(browser.one(f"{within} select")).select_by_visible_text("LaTeX")
    written = browser.downloaded(within, "Download")[1].decode()
    assert all(row[3].replace("[", "") in written.replace("[", "") for row in rows)

    pairs = browser.downloaded("#errors", "Download")[1].decode("utf-8-sig")
    matches = int(re.search(r"(\d+) match", browser.text_of("errors"))[1])
    assert len(list(csv.DictReader(io.StringIO(pairs)))) == matches > 10  # not only those shown
    assert b"Macro-F1 on custom" in browser.downloaded("figure", "Download SVG")[1]
    picture = browser.downloaded("figure", "Download PNG")[1]
    assert picture[1:4] == b"PNG" and int.from_bytes(picture[16:20]) == 7.5 * 300


def test_different_downloads_have_different_names(browser, page):
    browser.open(page())
    found = [browser.downloaded(f"#board-{n}-leaderboard", "Download") for n in (1, 2)]
    for model in (MARKUP, "b"):
        browser.choose("errors", model=model), browser.choose("run", model=model)
        found += [browser.downloaded(each, "Download") for each in ("#errors", "#run")]
    assert len({name for name, _ in found}) == len({content for _, content in found}) == 6


def test_any_two_runs_get_a_test_or_a_reason(browser, page):
    browser.open(page("many models"))
    last, before = (each.text for each in browser.every("#pairs [name=against] option")[-8:-10:-1])
    shown = browser.choose("pairs", against=last, model=before.removesuffix(" under fsp"))
    assert f"{before} against {last}" in shown and "tie, p=1.000" in shown
    assert "the same run" in browser.choose("pairs", model=last.removesuffix(" under fsp"))
    browser.open(page())
    assert "has no samples" in browser.choose("pairs", against="cut under cot, on board 2")
    assert "not scored on the same rows" in browser.choose(
        "pairs", against="whole under cot, on board 3"
    )


@pytest.mark.parametrize("widened", ["model", "dataset", "the button"])
def test_all_leaves_no_narrower_filter_behind(browser, page, widened):
    browser.open(page())
    own = int(re.search(r"(\d+) match", browser.choose("errors", model="a", scheme="fsp"))[1])
    if widened == "the button":
        browser.choose("errors", gold="agree"), browser.search("fish")
        browser.press("#errors form", "Show all errors")
    else:
        browser.choose("errors", **{widened: "all"})
    held, matched = re.search(r"holds (\d+) .* (\d+) match", browser.text_of("errors")).groups()
    assert held == matched and int(held) > 4 * own and not browser.chosen("errors")["scheme"]


def test_it_says_which_rows_needed_a_follow_up_and_which_scores_were_not_recomputed(browser, page):
    browser.open(page())
    assert "rows asked again 48" in browser.choose("run", model=MARKUP)
    assert "and 0 match" in browser.choose("errors", model=MARKUP, asked="once")
    assert "(asked again)" in browser.choose("errors", asked="again")
    other_board = browser.every("#run [name=board] option")[1].text
    assert "scores not recomputed" in browser.choose("run", board=other_board)


@pytest.mark.parametrize("kind", ["mixed", "many models"])
def test_no_column_of_the_leaderboard_is_out_of_sight_on_a_phone(chromium, page, kind):
    chromium.use_screen("phone")
    chromium.open(page(kind))
    edges = chromium.execute_script(
        "return [...document.querySelectorAll('.leaderboard td')]"
        ".map((each) => each.getBoundingClientRect().right)"
    )
    assert max(edges) <= SCREENS["phone"][0]


def test_a_printed_table_has_its_header_on_every_page(chromium, page):
    chromium.use_screen("desktop")
    chromium.open(page("many models"))
    printed = chromium.execute_cdp_cmd("Page.printToPDF", {"paperHeight": 5})["data"]
    texts = [each.extract_text() for each in PdfReader(io.BytesIO(b64decode(printed))).pages]
    with_rows = ["".join(text.split()) for text in texts if text.count("tie, p=1.000") > 1]
    assert len(with_rows) > 1 and all("scheme" in e and "against" in e for e in with_rows)


def test_the_errors_keep_to_their_share_of_the_page(save_run, tmp_path, monkeypatch):
    monkeypatch.setattr(build, "_ERROR_BYTES", 6000)
    save_run("a", "stance_demo_coda", "stance_demo_fsp")
    sizes = [len(run.answers.errors) for run in build.build_report([tmp_path]).boards[0].runs]
    assert all(2000 < size < 3020 for size in sizes)
