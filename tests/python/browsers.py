"""Debian's Chromium and Firefox, driven as a person would use them, with no way to the network."""

import os
from pathlib import Path

# Selenium is given its drivers and browsers, so it has nothing to fetch or to report.
QUIET = {"SE_OFFLINE": "true", "SE_AVOID_STATS": "true", "MOZ_CRASHREPORTER_DISABLE": "1"}
CHROMIUM_FLAGS = [
    "--headless",
    "--no-sandbox",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-breakpad",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--disable-smooth-scrolling",
]
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "toolkit.telemetry.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "app.normandy.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "extensions.update.enabled": False,
    "general.smoothScroll": False,
}


def start(name, program, driver):
    """Gives Selenium's driver. It and the browser listen on loopback only."""
    from selenium import webdriver

    os.environ.update(QUIET)
    if name == "chromium":
        options = webdriver.ChromeOptions()
        for flag in CHROMIUM_FLAGS:
            options.add_argument(flag)
        kind, service = webdriver.Chrome, webdriver.ChromeService(str(driver))
    else:
        options = webdriver.FirefoxOptions()
        options.add_argument("-headless")
        for key, value in FIREFOX_PREFERENCES.items():
            options.set_preference(key, value)
        kind, service = webdriver.Firefox, webdriver.FirefoxService(str(driver))
    options.binary_location = program
    options.enable_bidi = True
    return kind(options=options, service=service)


class Page:
    """One tab. Places in it are CSS selectors."""

    def __init__(self, driver):
        self.driver, self.errors = driver, []
        driver.script.add_javascript_error_handler(lambda error: self.errors.append(error.text))

    def resize(self, width, height=900):
        size = {"width": width, "height": height}
        tab = self.driver.current_window_handle
        self.driver.browsing_context.set_viewport(context=tab, viewport=size)

    def open(self, path, width=1280, fragment=""):
        self.driver.get("about:blank")
        self.resize(width)
        self.driver.get(Path(path).as_uri() + fragment)

    def evaluate(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def wait_for(self, condition):
        from selenium.webdriver.support.wait import WebDriverWait

        WebDriverWait(self.driver, 30, poll_frequency=0.05).until(lambda _: condition())

    def all(self, place):
        return self.driver.find_elements("css selector", place)

    def one(self, place):
        return self.driver.find_element("css selector", place)

    def each(self, place, expression):
        """The value of an expression for each node, which it calls `it`."""
        nodes = "[...document.querySelectorAll(arguments[0])]"
        return self.evaluate(f"{nodes}.map(it => {expression})", place)

    def texts(self, place):
        return [" ".join(text.split()) for text in self.each(place, "it.innerText")]

    def text(self, place):
        return " ".join(self.texts(place))

    def column(self, header, section="#ops"):
        position = self.each(f"{section} .rows > table > thead th", "it.textContent").index(header)
        return self.each(f"{section} .row > td:nth-child({position + 1})", "it.textContent")

    def click(self, place, label):
        self.all(f"{place} button")[self.texts(f"{place} button").index(label)].click()

    def click_link(self, label):
        self.driver.find_element("link text", label).click()

    def point_at(self, node):
        """Moves the pointer to the middle of a node, whatever lies over it. Gives the actions."""
        from selenium.webdriver import ActionChains

        self.evaluate("arguments[0].scrollIntoView({block: 'center'})", node)
        return ActionChains(self.driver, duration=0).move_to_element(node)

    def choose(self, label):
        self.all("option")[self.each("option", "it.text").index(label)].click()

    def chosen(self):
        return self.evaluate("document.querySelector('select').selectedOptions[0].text")

    def press(self, *names):
        """Each is a character, or one of Selenium's names for keys, such as `TAB`."""
        from selenium.webdriver import ActionChains, Keys

        ActionChains(self.driver).send_keys(*(getattr(Keys, it, it) for it in names)).perform()

    def has_focus(self, place):
        return self.evaluate("document.activeElement.matches(arguments[0])", place)

    def tab_to(self, place, most=80):
        for _ in range(most):
            self.press("TAB")
            if self.has_focus(place):
                return
        raise AssertionError(f"{most} presses of Tab did not reach {place}")
