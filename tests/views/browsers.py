"""Drives the Chromium and the Firefox that are installed, through WebDriver."""

from __future__ import annotations

import os
from collections import namedtuple

from selenium import webdriver
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput
from selenium.webdriver.support.select import Select
from support.interpreters import ENVS, missing, tool

NAMES = ("chromium", "firefox")
HEIGHT = 900
PAINTED = "requestAnimationFrame(() => requestAnimationFrame(arguments[0]))"

Box = namedtuple("Box", "x y width height")

# The pages' policy forbids every request, so one that is tried is a violation.
_WATCH = """() => {
    window.faults = [];
    addEventListener("error", (event) => faults.push(event.message));
    addEventListener("securitypolicyviolation", (event) => faults.push(event.blockedURI));
}"""


def start(name, dark=False):
    """A headless browser that can look up no host."""
    if name == "chromium":
        options = webdriver.ChromeOptions()
        options.binary_location = tool("chromium")
        flags = ["--headless", "--disable-gpu", "--disable-quic", "--disable-background-networking"]
        flags += ["--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
        flags += [f"--blink-settings=preferredColorScheme={int(not dark)}", *["--no-sandbox"] * (os.geteuid() == 0)]
        launch, service = webdriver.Chrome, webdriver.ChromeService(tool("chromedriver"))
    else:
        driver = ENVS / "geckodriver/bin/geckodriver"
        if not driver.exists():
            missing(f"{driver}, which tests/run fetches,")
        options, flags = webdriver.FirefoxOptions(), ["-headless"]
        options.binary_location = tool("firefox-esr")
        options.set_preference("network.dns.disabled", True)
        options.set_preference("layout.css.prefers-color-scheme.content-override", int(not dark))
        launch, service = webdriver.Firefox, webdriver.FirefoxService(str(driver))
    for flag in flags:
        options.add_argument(flag)
    options.enable_bidi = True
    browser = launch(options, service)
    browser.script.add_preload_script(_WATCH)
    return browser


class Page:
    """Elements are named by a CSS selector and, if that is not enough, by words that they contain."""

    def __init__(self, browser):
        self.browser, self._is_open = browser, False

    def open(self, path, width=1280):
        self.check()
        self.browser.get("about:blank")  # going to the same file again would be a reload, which keeps its state
        viewport = {"width": width, "height": HEIGHT}
        self.browser.browsing_context.set_viewport(context=self.browser.current_window_handle, viewport=viewport)
        self.browser.get(path.as_uri())
        self._is_open = True
        return self.settle()

    def check(self):
        if self._is_open:
            assert self.run("return window.faults") == []

    def settle(self):
        self.browser.execute_async_script(PAINTED)
        return self

    def run(self, script, *arguments):
        return self.browser.execute_script(script, *arguments)

    def all(self, selector, words=""):
        script = "return [...document.querySelectorAll(arguments[0])].filter(e => e.textContent.includes(arguments[1]))"
        return self.run(script, selector, words)

    def one(self, selector, words=""):
        found = self.all(selector, words)
        assert found, f"there is no {selector} with {words!r}"
        return found[0]

    def texts(self, selector):
        texts = self.run("return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector)
        return [" ".join(text.split()) for text in texts]

    def text(self, selector, words=""):
        """What can be seen of it."""
        return " ".join(self.run("return arguments[0].innerText", self.one(selector, words)).split())

    def box(self, element):
        return Box(*map(self.run("return arguments[0].getBoundingClientRect().toJSON()", element).get, Box._fields))

    def style(self, selector, name):
        return self.run("return getComputedStyle(arguments[0])[arguments[1]]", self.one(selector), name)

    def reveal(self, element):
        self.run("arguments[0].scrollIntoView({block: 'center'})", element)
        return element

    def click(self, selector, words=""):
        self.reveal(self.one(selector, words)).click()

    def select(self, selector, option):
        Select(self.reveal(self.one(selector))).select_by_value(option)

    def value(self, selector):
        return self.one(selector).get_property("value")

    def fill(self, selector, text):
        field = self.reveal(self.one(selector))
        field.send_keys(webdriver.Keys.CONTROL, "a")
        field.send_keys(text)

    def press(self, *keys, holding=None):
        actions = webdriver.ActionChains(self.browser)
        if holding:
            actions.key_down(holding).send_keys(*keys).key_up(holding).perform()
        else:
            actions.send_keys(*keys).perform()

    def point(self, *places, press=False, kind="mouse"):
        """Moves through places in the window, with the button or the finger down if `press` is set."""
        actions = ActionBuilder(self.browser, mouse=PointerInput(kind, kind), duration=0)
        for index, (x, y) in enumerate(places):
            actions.pointer_action.move_to_location(round(x), round(y))
            if press and not index:
                actions.pointer_action.pointer_down()
        if press:
            actions.pointer_action.pointer_up()
        actions.perform()
        self.settle()
