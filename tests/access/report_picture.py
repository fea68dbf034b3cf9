"""Makes the manual's picture from made-up use: python -m tests.access.report_picture"""

import random
import tempfile
from contextlib import closing
from pathlib import Path

from doorkeep import money
from doorkeep.access.clock import DAY
from doorkeep.access.keys import groups
from tests.access.harness import Harness, record_usage
from tests.page.browser import chromium
from tests.support.server import CHECKOUT

PICTURE = CHECKOUT / "docs" / "images" / "report.png"
# Members, and their shared budget.
GROUPS = {"cs101": (60, "100"), "nlp-seminar": (18, "60"), "staff": (5, "40")}
DAYS = 70
_ADD_SPENDING = """
    INSERT INTO spending SELECT ?, day, sum(cost), 0 FROM usage WHERE group_name = ? GROUP BY day"""


def days_of_use(chance, id, group, today):
    for age in range(DAYS):
        is_weekend, is_deadline = (today - age + 3) % 7 > 4, age % 21 < 3
        pace = (2 - age / DAYS) * (0.4 if is_weekend else 1) * (2 if is_deadline else 1)
        requests = 1 + int(chance.expovariate(1) * 12 * pace)
        read, written = requests * chance.randrange(1500), requests * chance.randrange(500)
        tokens = read + written, read, written, read // 5, written // 50
        yield id, today - age, "assistant", group, requests, *tokens, 400 * read + 1600 * written


def fill(harness):
    chance, today = random.Random(0), harness.clock.now // DAY
    for name, (members, budget) in GROUPS.items():
        harness.set_group(name, shared_budget=money.parse(budget), shared_period="total")
        for number in range(members):
            id, _ = harness.grant(f"Project {number}", group_name=name)
            record_usage(harness.store, *days_of_use(chance, id, name, today))
        values = groups.subject(name), name
        harness.store.write(lambda each, values=values: each.execute(_ADD_SPENDING, values))


def photograph(report):
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1160, "height": 1000}, device_scale_factor=1.5)
        page.goto(report.as_uri())
        bottom = page.locator("#by-route").bounding_box()["y"] - 8
        frame = {"x": 0, "y": 0, "width": 1160, "height": bottom}
        page.screenshot(path=PICTURE, full_page=True, clip=frame)


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as scratch,
        closing(Harness(Path(scratch), "access.sqlite3")) as harness,
    ):
        fill(harness)
        harness.configure({"title": "Teaching lab"})
        harness.owner("report", "--out", Path(scratch, "report.html"))
        photograph(Path(scratch, "report.html"))
