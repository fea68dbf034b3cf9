"""What a key has used, and what its group has left."""

import pytest
from playwright.sync_api import expect

from tests.page.lab import record


def columns(tab):
    """By days ago, the share of the chart's height that each segment has."""
    script = """all => all.map((day) => [...day.children].map((it) =>
        it.getBoundingClientRect().height / day.getBoundingClientRect().height))"""
    days = tab.page.locator(".usage .columns > div").evaluate_all(script)
    return {ago: pytest.approx(shares, abs=0.01) for ago, shares in enumerate(days[::-1]) if shares}


def test_past_use_is_charted_by_day_and_route_with_tokens_and_cost(stranger, lab):
    issued = lab.issue()
    past = [(1, "predict", 40, 0, "0"), (1, "generate", 8, 3000, "0.45")]
    past += [(3, "generate", 12, 1000, "0.15"), (99, "predict", 7, 0, "0")]
    record(lab, issued["request_id"], *past)
    tab = stranger.use_key(issued["api_key"])
    totals = tab.find(".usage .charted tbody tr")
    expect(totals).to_have_text(["generate204,0000.60", "predict4000.00", "Together604,0000.60"])
    scale = tab.page.locator(".usage .up span")
    expect(scale).to_have_text(["60", "30", "0"])
    assert columns(tab) == {1: [8 / 60, 40 / 60], 3: [12 / 60]}
    for measure in ("Tokens", "Cost (EUR)"):
        tab.page.get_by_role("tab", name=measure).click()
        assert columns(tab) == {1: [0.75], 3: [0.25]}
    expect(scale.first).to_have_text("0.60")
    tab.run("Predict")
    expect(totals.nth(1)).to_have_text("predict4100.00")
    tab.unfold("Day by day")
    expect(tab.find(".usage .daily tbody tr")).to_have_count(5)


def test_a_member_sees_its_groups_shared_budget_and_is_warned_when_it_is_gone(stranger, lab):
    lab.owner("group", "set", "sharing", "--shared-budget", "20", "--per", "total")
    mine, another = (lab.key("--group", "sharing") for _ in range(2))
    assert lab.post("/generate", another, json={"prompt": "Hi"}).ok
    tab = stranger.use_key(mine)
    shared = tab.find(".quota").filter(has_text="Group's shared budget in total")
    expect(shared).to_contain_text("19.99 EUR of 20.00 EUR left")
    expect(tab.status).to_contain_text("Group sharing")
    lab.owner("group", "set", "sharing", "--shared-budget", "0.0025", "--per", "total")
    tab.button("Refresh").click()
    expect(tab.status.locator(".notice")).to_have_text(
        "Group's shared budget in total: none left. Ask the owner for more."
    )
