"""Applying and copying a key in Firefox. Playwright cannot drive a stock one, so Selenium does."""

import shutil

import pytest
from selenium import webdriver
from selenium.webdriver import Keys
from selenium.webdriver.common.by import By

from tests.support.selection import skip_unless_all
from tests.support.server import eventually

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
GECKODRIVER = shutil.which("geckodriver")

# Beside those that geckodriver sets, these keep Firefox from calling any other machine.
_PREFERENCES = {
    "network.proxy.type": 0,
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "toolkit.telemetry.enabled": False,
    "toolkit.telemetry.unified": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "app.normandy.enabled": False,
    "browser.region.update.enabled": False,
    "dom.push.connection.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    # Fewer processes to start.
    "dom.ipc.processPrelaunch.enabled": False,
    "fission.autostart": False,
}


@pytest.fixture
def firefox(monkeypatch):
    skip_unless_all("a browser")
    if not (FIREFOX and GECKODRIVER):
        pytest.skip("`firefox-esr` or `geckodriver` is not on PATH")
    for name, value in {"SE_OFFLINE": "true", "SE_AVOID_STATS": "true", "no_proxy": "*"}.items():
        monkeypatch.setenv(name, value)
    options = webdriver.FirefoxOptions()
    options.binary_location = FIREFOX
    options.add_argument("-headless")
    for name, value in _PREFERENCES.items():
        options.set_preference(name, value)
    with webdriver.Firefox(options, webdriver.FirefoxService(GECKODRIVER)) as driver:
        driver.implicitly_wait(60)
        yield driver


def test_a_key_is_applied_for_copied_pasted_and_used(firefox, lab):
    def find(path):
        return firefox.find_element(By.XPATH, path)

    def field(label):
        return find(f"//input[@id = //label[. = '{label}']/@for]")

    def press(label):
        find(f"//button[. = '{label}']").send_keys(Keys.ENTER)

    firefox.get(f"{lab.url}/docs")
    field("App or project name").send_keys("Fox")
    field("Email or other contact").send_keys("fox@example.com", Keys.ENTER)
    key = find("//div[@class = 'secret']/code").text
    press("Copy key")
    find("//button[. = 'Copied']")
    lab.owner("approve", lab.get("/v1/me", key).json()["request_id"])
    press("Clear key")
    field("API key").send_keys(Keys.CONTROL, "v")
    assert eventually(lambda: field("API key").get_property("value")) == key
    press("Use this key")
    find("//span[. = 'Approved']")
    press("Predict")
    assert find("//p[@class = 'verdict']").text == "setosa"
