"""The page, in headless Chromium."""

import json
import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.support.ui import Select, WebDriverWait

from lm_eval_stance.core.records import TASK_VERSION
from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.report import build

MARKUP = "</script><script>window.ran = 1</script><img src=x onerror='window.ran = 1'> {{7*7}} $^$"


@pytest.fixture
def browser():
    driver = shutil.which("chromedriver")
    if not driver:
        pytest.skip("needs Chromium and its chromedriver")
    options = webdriver.ChromeOptions()
    options.add_argument("--headless")
    options.add_argument("--disable-dev-shm-usage")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    if os.name == "posix" and os.geteuid() == 0:  # Chromium's sandbox does not start as root
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as running:
        yield running


def text_of(browser, section):
    output = browser.find_element("css selector", f"#{section} .output")
    WebDriverWait(browser, 20).until(lambda _: output.get_attribute("aria-busy") == "false")
    return output.text


def choose(browser, section, name, value):
    select = browser.find_element("css selector", f"#{section} [name={name}]")
    Select(select).select_by_index([o.text for o in Select(select).options].index(value))


def test_the_page_works_offline_and_shows_markup_as_text(
    save_run, gold_file, stance, browser, tmp_path
):
    metadata = gold_file([(f"{MARKUP} post{n}.", MARKUP, STANCES[n % 3]) for n in range(45)])
    save_run("a", "stance_custom_cot", "stance_custom_fsp_ll", metadata=metadata)
    save_run(MARKUP, "stance_custom_cot", metadata=metadata, reply=lambda prompt: MARKUP)
    save_run("no samples", "stance_demo_cot", limit=1, with_samples=False)
    assert stance("report runs --output page.html").code == 0
    page = (tmp_path / "page.html").as_uri()
    browser.get(page)

    assert MARKUP in browser.find_element("id", "board-1").text
    assert MARKUP in text_of(browser, "pairs")
    assert "Confusion matrix" in text_of(browser, "run") and MARKUP in text_of(browser, "run")
    errors = text_of(browser, "errors")
    assert f"{MARKUP} post" in errors and "holds 40 of these runs' 40" in errors
    browser.find_element("css selector", "#errors summary").click()
    assert "reasoning: output" in text_of(browser, "errors")
    post = browser.find_element("css selector", "#errors article p:nth-child(2)").text.split()[-1]
    browser.find_element("css selector", "#errors [name=text]").send_keys(post.upper())
    assert "and 1 match" in text_of(browser, "errors")
    choose(browser, "errors", "answer", "agree")
    assert "and 0 match" in text_of(browser, "errors")
    choose(
        browser, "errors", "board", f"First 1 rows; task version {TASK_VERSION}; default wording"
    )
    assert "No samples" in text_of(browser, "errors")

    widths = browser.execute_script("return [...document.images].map((i) => i.naturalWidth)")
    assert len(widths) > 6 and all(widths)
    assert browser.execute_script("return window.ran") is None
    assert browser.get_log("browser") == []
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    urls = {
        e["params"]["request"]["url"] for e in events if e["method"] == "Network.requestWillBeSent"
    }
    assert {url for url in urls if not url.startswith("data:")} == {page}


def test_the_errors_keep_to_their_share_of_the_page(save_run, tmp_path, monkeypatch):
    monkeypatch.setattr(build, "_ERROR_BYTES", 6000)
    save_run("a", "stance_demo_coda", "stance_demo_fsp")
    sizes = [len(run.answers.errors) for run in build.build_report([tmp_path]).boards[0].runs]
    assert all(2000 < size < 3020 for size in sizes)
