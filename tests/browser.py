"""Headless Chromium on local files, for the tests of the HTML report."""
import json
import shutil

import pytest
from reports import save

# Its sandbox needs privileges that containers lack. No name resolves, so nothing can leave the machine.
ARGUMENTS = ["--headless=new", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage",
             "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND",
             # The rest save CPU time: no process for each page, nor for the address bar.
             "--disable-extensions", "--disable-site-isolation-trials",
             "--disable-features=BackForwardCache,RenderDocument,SpareRendererForSitePerProcess,"
             "WebUIOmniboxPopup,WebUIOmniboxAimPopup"]


def start_chromium():
    webdriver = pytest.importorskip("selenium.webdriver")
    if not shutil.which("chromedriver"):
        pytest.skip("chromedriver is not installed")
    options = webdriver.ChromeOptions()
    for argument in ARGUMENTS:
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    options.add_experimental_option("perfLoggingPrefs", {"enableNetwork": True, "enablePage": False})
    service = webdriver.chrome.service.Service(shutil.which("chromedriver"))
    return webdriver.Chrome(service=service, options=options)


class Page:
    def __init__(self, driver, kbench):
        self.driver, self.kbench = driver, kbench
        self.emulated = False

    def emulate(self, theme="light", width=1280, media="", scripts=True):
        self.emulated = True
        send = self.driver.execute_cdp_cmd
        send("Emulation.setScriptExecutionDisabled", {"value": not scripts})
        send("Emulation.setEmulatedMedia",
             {"media": media, "features": [{"name": "prefers-color-scheme", "value": theme}]})
        send("Emulation.setDeviceMetricsOverride",
             {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False})

    def show(self, *documents):
        """Each is a stored report, or its path."""
        paths = [save(self.kbench, f"{i}.json", item) if isinstance(item, dict) else item
                 for i, item in enumerate(documents)]
        self.kbench("report", *paths, "-o", "page.html")
        self.open("page.html")

    def open(self, name):
        self.driver.get((self.kbench.directory / name).as_uri())

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def each(self, selector, expression):
        """A JavaScript expression's value for each element `e` that matches."""
        return self.run(f"return [...document.querySelectorAll(arguments[0])].map(e => {expression})",
                        selector)

    def texts(self, selector):
        return self.each(selector, "e.textContent")

    def rows(self, scope):
        return self.each(f"{scope} tbody tr", "[...e.cells].map(cell => cell.textContent)")

    def boxes(self, selector):
        return self.each(selector, "e.getBoundingClientRect().toJSON()")

    def find(self, selector, text=None):
        found = self.each(selector, "e")
        return found[0 if text is None else self.texts(selector).index(text)]

    def press(self, selector, text=None):
        self.find(selector, text).send_keys("\n")

    def choose(self, scope, text):
        self.run("arguments[0].selected = true; arguments[0].parentNode.dispatchEvent(new Event('change'))",
                 self.find(f"{scope} option", text))

    def wait_for(self, expression):
        self.driver.execute_async_script(
            f"const poll = () => ({expression}) ? arguments[0]() : setTimeout(poll, 10); poll()")

    def assert_quiet(self):
        """Nothing was logged, and nothing was asked for but the test's own files."""
        logged, events = self.driver.get_log("browser"), self.driver.get_log("performance")
        assert logged == []
        for event in (json.loads(entry["message"])["message"] for entry in events):
            if event["method"] == "Network.requestWillBeSent":
                request = event["params"]
                if request["documentURL"].startswith("file:") and request["request"]["url"] != "data:,":
                    assert request["type"] == "Document" and request["request"]["url"].startswith("file:")


def part(title, page=1):
    """The selector of a section."""
    return f'[id="{page}-{title}"]'
