"""Chromium, watched for console errors, policy violations and requests that leave the service."""

import json
import re
import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.selection import skip_unless_all
from tests.support.server import eventually

# The shell has the same engine, and takes far less CPU time to open a window.
CHROMIUM = shutil.which("chromium-headless-shell") or shutil.which("chromium")
DESKTOP = {"width": 1200, "height": 900}
PHONE = {"width": 320, "height": 640}

_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-proxy-server"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    # Even without a screen, each window would draw these in a process of its own.
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,MediaRouter,OptimizationHints",
]
# No name but these resolves, so nothing outside is reached even where a page would try.
_ONLY_LOOPBACK = "MAP api.lab.example 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
_REPORT_VIOLATIONS = """addEventListener("securitypolicyviolation",
    (event) => console.error(`Policy violation: ${event.violatedDirective}`))"""

expect.set_options(timeout=30_000)


def require_chromium():
    skip_unless_all("a browser")
    if CHROMIUM is None:
        pytest.skip("there is no `chromium-headless-shell` or `chromium` on PATH")


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        arguments = [*_FLAGS, f"--host-resolver-rules={_ONLY_LOOPBACK}"]
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=arguments)
        yield browser
        browser.close()


class Tab:
    """One visitor's page. `faults` collects whatever went wrong in it."""

    def __init__(self, browser, base, path="/docs", **options):
        self.base = base
        permissions = ["clipboard-read", "clipboard-write"]
        options = {"viewport": DESKTOP, "permissions": permissions, **options}
        self.context = browser.new_context(**options)
        self.context.add_init_script(_REPORT_VIOLATIONS)
        self.context.on("request", self._note_request)
        self.page = self.context.new_page()
        self.page.on("console", self._note_message)
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.load(path)

    def load(self, path="/docs"):
        self.faults, self.requests, self._expected = [], [], []
        self.page.goto(self.base + path)

    def _note_request(self, request):
        self.requests.append(request)
        if urlsplit(request.url)[:2] != urlsplit(self.base)[:2]:
            self.faults.append(f"A request left the service: {request.url}")

    def _note_message(self, message):
        is_expected = any(re.search(pattern, message.text) for pattern in self._expected)
        if message.type in ("error", "warning") and not is_expected:
            self.faults.append(message.text)

    def expect_failed_call(self, reason):
        """Chromium logs every refused call, by its status or its network error."""
        self._expected.append(f"^Failed to load resource: .*{reason}")

    def lose_replies(self, pattern, **options):
        """The service does what is asked, and its answer never arrives."""
        self.expect_failed_call("ERR_FAILED")
        self.page.route(pattern, lambda route: (route.fetch(), route.abort()), **options)

    def cut_off(self, pattern):
        self.expect_failed_call("ERR_FAILED")
        self.page.route(pattern, lambda route: route.abort())

    def wait(self, seconds):
        """Moves the page's clock, which has to be a fake one."""
        self.page.clock.fast_forward(seconds * 1000)

    def posts(self):
        return [request for request in self.requests if request.method == "POST"]

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def field(self, label):
        return self.page.get_by_label(label, exact=True).filter(visible=True)

    def find(self, selector):
        return self.page.locator(selector).filter(visible=True)

    @property
    def alert(self):
        return self.find("[role=alert] .notice")

    @property
    def status(self):
        return self.find(".key-status")

    @property
    def badge(self):
        return self.find(".key-status .badge")

    def request_id(self):
        return self.find(".key-status .facts code").inner_text()

    def send_application(self, app_name="Field notes"):
        self.field("App or project name").fill(app_name)
        self.field("Email or other contact").fill("team@example.com")
        self.button("Request a key").click()

    def apply(self, app_name="Field notes"):
        """The new key."""
        self.send_application(app_name)
        return self.find(".secret code").inner_text()

    def use_key(self, key):
        self.field("API key").fill(key)
        self.button("Use this key").click()
        expect(self.badge).to_be_visible()
        return self

    def confirm(self, verb):
        self.button(f"{verb}…").click()
        self.button(verb).click()

    def choose(self, model):
        self.find(".models").get_by_text(model, exact=True).click()
        return self

    def unfold(self, summary):
        self.find("summary").filter(has_text=summary).first.click()

    def run(self, verb):
        """Press a playground's button. Gives the body that was sent, and the reply."""
        with self.page.expect_response(lambda reply: reply.request.method == "POST") as call:
            self.button(verb).click()
        expect(self.find("form[data-busy]")).to_have_count(0)
        return call.value.request.post_data_json, call.value

    def call(self, module, function, *arguments):
        """What one of the page's functions returns, or the message of what it throws."""
        script = """async ([module, path, args]) => {
            const found = path.split(".").reduce((it, name) => it[name], await import(module));
            try { return JSON.stringify(found(...JSON.parse(args))); }
            catch (error) { return JSON.stringify({ thrown: error.message }); }
        }"""
        address = f"{self.base}/docs/{module}"
        return json.loads(self.page.evaluate(script, [address, function, json.dumps(arguments)]))

    def clipboard(self):
        return self.page.evaluate("navigator.clipboard.readText()")

    def paste(self, control, text):
        self.page.evaluate("text => navigator.clipboard.writeText(text)", text)
        control.select_text()
        control.press("ControlOrMeta+v")

    def example(self, panel, language):
        """The text of an example, as its copy button gives it."""
        panel.get_by_role("tab", name=language, exact=True).click()
        text = panel.locator("pre").text_content()
        panel.locator(".copy").click()
        eventually(lambda: self.clipboard() == text, seconds=20)
        return text
