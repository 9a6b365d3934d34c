"""Headless Chromium, driven with real pointer and key events."""

import os
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By

from support import needs
from support.process import wait_until

ROW_HEIGHT = 20
FLAGS = [
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
    "--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage",
    "--disable-smooth-scrolling", "--host-resolver-rules=MAP * ~NOTFOUND",
]


class Browser:
    """A window that shows one flame page at a time; a context manager."""

    def __init__(self, *flags, size=(1300, 900)):
        options = webdriver.ChromeOptions()
        options.binary_location = str(needs.program("chromium"))
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        for flag in (*FLAGS, *as_root, f"--window-size={size[0]},{size[1]}", *flags):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        service = Service(str(needs.program("chromedriver")))
        self.driver = webdriver.Chrome(service=service, options=options)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.driver.quit()

    def open(self, page, fragment=""):
        self.driver.get("about:blank")
        self.driver.get(f"{Path(page).resolve().as_uri()}#{fragment}")
        wait_until(lambda: self.text("#subtitle") != "Loading…")
        assert "cannot be shown" not in self.text("#subtitle")
        return self

    def complaints(self):
        """The console's errors since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def evaluate(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def find(self, selector, index=0):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)[index]

    def texts(self, selector):
        every = "[...document.querySelectorAll(arguments[0])]"
        return self.evaluate(f"{every}.map((each) => each.textContent)", selector)

    def text(self, selector):
        return self.texts(selector)[0]

    def cells(self, selector):
        """The texts of the children of each element that matches."""
        every = "[...document.querySelectorAll(arguments[0])]"
        return self.evaluate(f"{every}.map((row) => [...row.children].map((c) => c.textContent))",
                             selector)

    @property
    def fragment(self):
        return self.evaluate("location.hash.slice(1)")

    def click(self, selector, label):
        self.find(selector, self.texts(selector).index(label)).click()

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def _pointer_at(self, x, y, actions=None):
        actions = actions or ActionChains(self.driver, duration=0)
        actions.w3c_actions.pointer_action.move_to_location(round(x), round(y))
        actions.w3c_actions.key_action.pause()
        return actions

    def _at_box(self, depth, across):
        area = self.find("canvas").rect
        return self._pointer_at(area["x"] + across * area["width"],
                                area["y"] + (depth + 0.5) * ROW_HEIGHT)

    def hover_box(self, depth, across):
        """Point at a row of the graph, a share of the way across. Gives the tooltip's lines."""
        self._at_box(depth, across).perform()
        return self.texts("#tooltip:not([hidden]) :is(strong, small, dd)")

    def click_box(self, depth, across):
        self._at_box(depth, across).click().perform()

    def box_colour(self, depth, across):
        """Red, green and blue, just inside the top of a box."""
        return tuple(self.evaluate(
            "((canvas) => [...canvas.getContext('2d').getImageData("
            "canvas.width * arguments[0], arguments[1] * devicePixelRatio, 1, 1).data])"
            "(document.querySelector('canvas'))", across, depth * ROW_HEIGHT + 2)[:3])

    def _at_timeline(self, row, across, actions=None):
        area = self.find(".timeline", row).rect
        return self._pointer_at(area["x"] + across * area["width"], area["y"] + 10, actions)

    def hover_timeline(self, row, across):
        self._at_timeline(row, across).perform()
        return dict(zip(self.texts("#tooltip dt"), self.texts("#tooltip dd")))

    def drag_timeline(self, row, start, end):
        held = self._at_timeline(row, start).click_and_hold()
        self._at_timeline(row, end, held).release().perform()
