"""Headless Chromium, with short ways to use the report's page."""

import os
import time

from selenium import webdriver
from selenium.webdriver.support.ui import Select, WebDriverWait

SCREENS = {"desktop": (1280, 800), "phone": (375, 740)}


class Browser(webdriver.Chrome):
    def __init__(self, driver, downloads):
        options = webdriver.ChromeOptions()
        options.add_argument("--headless")
        options.add_argument("--disable-dev-shm-usage")
        options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
        if os.name == "posix" and os.geteuid() == 0:  # Chromium's sandbox does not start as root
            options.add_argument("--no-sandbox")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        super().__init__(options, webdriver.ChromeService(driver))
        self.downloads = downloads
        saving = {"behavior": "allow", "downloadPath": str(downloads)}
        self.execute_cdp_cmd("Browser.setDownloadBehavior", saving)
        allowed = ["clipboardReadWrite", "clipboardSanitizedWrite"]
        self.execute_cdp_cmd("Browser.grantPermissions", {"permissions": allowed})

    def use_screen(self, name):
        size = dict(zip(("width", "height"), SCREENS[name], strict=True))
        metrics = size | {"deviceScaleFactor": 1, "mobile": False}
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def open(self, url):
        self.get("about:blank")  # or a change after the # alone would load nothing
        self.get(str(url))
        for section in ("pairs", "run", "errors"):
            self.text_of(section)

    def one(self, selector):
        return self.find_element("css selector", selector)

    def every(self, selector):
        return self.find_elements("css selector", selector)

    def text_of(self, section):
        output = self.one(f"#{section} .output")
        WebDriverWait(self, 20, 0.02).until(lambda _: output.get_attribute("aria-busy") == "false")
        return output.text

    def choose(self, section, **values):
        for name, value in values.items():
            select = Select(self.one(f"#{section} [name={name}]"))
            select.select_by_index([each.text for each in select.options].index(value))
        return self.text_of(section)

    def chosen(self, section):
        return self.execute_script(
            "return Object.fromEntries(new FormData(arguments[0]))", self.one(f"#{section} form")
        )

    def search(self, text):
        field = self.one("#errors [name=text]")
        field.clear()
        field.send_keys(text)
        return self.text_of("errors")

    def press(self, within, name):
        next(each for each in self.every(f"{within} button") if each.text == name).click()

    def downloaded(self, within, button):
        self.press(within, button)
        for _ in range(500):
            if files := [p for p in self.downloads.glob("[!.]*") if p.suffix != ".crdownload"]:
                content = files[0].read_bytes()
                if content:
                    files[0].unlink()
                    return files[0].name, content
            time.sleep(0.02)
        raise AssertionError("nothing was downloaded")

    def cells(self, within):
        return self.execute_script(
            "return [...arguments[0].rows].map((r) => [...r.cells].map((c) => c.textContent))",
            self.one(f"{within} table"),
        )
