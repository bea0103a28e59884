"""The same few actions in Chromium and in Firefox, which Playwright cannot drive as Debian ships it."""

import time

from lodviz.state import catalog

PATIENCE = 90  # seconds; the machine may be busy

# All that can be read on the page, with what the fields hold and the pictures in their shadow roots.
_WORDS = """[document.body.innerText,
  ...[...document.querySelectorAll("input, textarea")].map((field) => field.value),
  ...[...document.querySelectorAll(".st-key-picture *")].map((each) => each.shadowRoot?.textContent ?? "")
].join("\\n")"""
_IDLE = """document.documentElement.dataset.lodviz === "ready" &&
  !!document.querySelector('[data-test-script-state="notRunning"] .st-key-browser-address')"""
# The old connection's last answer may be drawn late, so "ready" counts only after a new socket has opened.
_NOTICE_RECONNECTING = """() => {
  window.reconnected = false;
  window.WebSocket = class extends WebSocket {
    constructor(...given) {
      super(...given);
      delete document.documentElement.dataset.lodviz;
      window.reconnected = true;
    }
  };
}"""
_FOLLOW = "(url) => { history.pushState({}, '', url); dispatchEvent(new PopStateEvent('popstate')); }"


def _field(label):
    labelled = f'//label[.//text()[normalize-space() = "{label}"]]/@for'
    return f'(//textarea | //input)[@aria-label = "{label}" or @id = {labelled}]'


class Person:
    """Someone at one tab. A subclass has `open`, `value`, `_click`, `_type`, `_upload` and the history."""

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, f"At {self.url}:\n{self.value('document.body.innerText')}"
            time.sleep(0.1)

    def sees(self, *words, at=""):
        """Wait until the page is at rest, says these words, and has `at` in its address."""
        self.until(
            lambda: at in self.url and all(map(self.value(_WORDS).__contains__, words)) and self.value(_IDLE)
        )
        return self

    def click(self, words):
        self._click(f'(//a | //button | //*[@role="option"])[.//text()[normalize-space() = "{words}"]]')

    def go_to(self, label):
        """Click a page's link in the sidebar, after opening its group if that is folded."""
        self.sees()
        group = next(each.group for each in catalog.PAGES.values() if each.label == label)
        folded = '[...document.querySelectorAll(".st-key-pages details:not([open]) summary")]'
        if group and group in self.value(f"{folded}.map((each) => each.textContent).join()"):
            self._click(f'//summary[.//text()[normalize-space() = "{group}"]]')
        self.click(label)

    def choose(self, label, option):
        self._click(_field(label))
        self.click(option)

    def type(self, label, text):
        """Replace a field's text, and leave it unsent."""
        self._type(_field(label), text)

    def enter(self, label, text):
        self.type(label, text)
        self._click("//h1")

    def upload(self, path):
        self._upload('//input[@type = "file"]', str(path))

    @property
    def url(self):
        return self.value("location.href")

    @property
    def entries(self):
        return self.value("history.length")

    @property
    def problems(self):
        return self.value('[...document.querySelectorAll(".lodviz-problem")].map((each) => each.textContent)')


class InChromium(Person):
    def __init__(self, page):
        page.set_default_timeout(PATIENCE * 1000)
        self.page, self.open, self.value = page, page.goto, page.evaluate
        self.back, self.forward, self.reload = page.go_back, page.go_forward, page.reload

    def follow(self, url):
        """Open a link as Forward does, which is far quicker than loading the app again. The work stays."""
        if not self.url.startswith(url[: url.index("/", len("http://"))]):
            self.open(url)
        else:
            self.page.evaluate(_FOLLOW, f"{url}&unread")
        self.until(lambda: "unread" not in self.url)  # the app has written the address
        return self.sees()

    def edit(self, cell, text):
        self.page.locator(f'[data-cell="{cell}"]').first.dblclick()
        self.page.keyboard.type(f"{text}\n")

    def download(self, button):
        with self.page.expect_download() as file:
            self.click(button)
        return file.value.path().read_text()

    def is_saved(self):
        """Whether the browser has finished storing the uploads and large tensors that it was sent."""
        return self.value('!document.querySelector(".st-key-browser-attachments")')

    def reconnects(self, mend):
        """Call `mend`, and wait until a new connection has drawn the page."""
        self.value(_NOTICE_RECONNECTING)
        mend()
        self.until(lambda: self.value("window.reconnected"))
        self.sees()

    def _click(self, path):
        self.page.locator(f"xpath={path}").first.click()

    def _type(self, path, text):
        self.page.locator(f"xpath={path}").fill(text)

    def _upload(self, path, file):
        self.page.locator(f"xpath={path}").set_input_files(file)


class InFirefox(Person):
    def __init__(self, marionette):
        marionette.timeout.implicit = PATIENCE
        self._firefox, self.open, self.reload = marionette, marionette.navigate, marionette.refresh

    def value(self, expression):
        return self._firefox.execute_script(f"return {expression}")

    def back(self):
        self.value("history.back()")

    def forward(self):
        self.value("history.forward()")

    def _click(self, path):
        self._firefox.find_element("xpath", path).click()

    def _type(self, path, text):
        field = self._firefox.find_element("xpath", path)
        field.click()
        self._firefox.execute_script("arguments[0].select()", [field])
        self._firefox.actions.sequence("key", "keyboard").send_keys(text).perform()

    def _upload(self, path, file):
        self._firefox.find_element("xpath", path).send_keys(file)
