"""Makes the README's picture: python -m tests.page.screenshot"""

import json
import random
import tempfile
from pathlib import Path

from playwright.sync_api import expect

from tests.page.browser import Tab, chromium
from tests.page.lab import record
from tests.support.server import CHECKOUT, Server

PICTURE = CHECKOUT / "docs" / "images" / "docs-page.png"
DATA_SETS = ("iris", "wine", "digits")
# Between two species, so that more than one bar shows.
FLOWER = {"inputs": [[6.1, 2.8, 4.9, 1.6]]}


def configured_server(folder):
    server = Server(folder / "instance")
    routes = [{"path": f"/{name}", "checkpoint": f"../{name}.safetensors"} for name in DATA_SETS]
    routes[0]["example"] = FLOWER
    for name in DATA_SETS:
        assert server.run("train", name, "--out", folder / f"{name}.safetensors").exit_code == 0
    server.configure({"title": "Lab models", "classifier": routes})
    return server


def key_with_a_past(server):
    issued, draw = json.loads(server.owner("issue", "Field notes", "--json")), random.Random(0)
    days = [(ago, name) for ago in range(1, 30) for name in DATA_SETS if draw.random() < 0.7]
    record(server, issued["request_id"], *[(*day, draw.randint(5, 130), 0, "0") for day in days])
    return issued["api_key"]


def photograph(server):
    key = key_with_a_past(server)
    with chromium() as browser:
        size = {"viewport": {"width": 1160, "height": 1000}, "device_scale_factor": 1.5}
        tab = Tab(browser, server.url, **size).use_key(key)
        tab.run("Predict")
        expect(tab.find(".quotas")).to_contain_text("9 of 10")
        tab.page.mouse.click(0, 0)
        tab.page.evaluate("scrollTo(0, 0)")
        bottom = tab.find("#reference").bounding_box()["y"] - 8
        frame = {"x": 0, "y": 0, "width": 1160, "height": bottom}
        tab.page.screenshot(path=PICTURE, full_page=True, clip=frame)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        server = configured_server(Path(scratch))
        try:
            photograph(server.start())
        finally:
            server.kill()
