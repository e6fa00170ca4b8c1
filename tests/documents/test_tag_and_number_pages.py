import httpx
from browsing import key, press, sees, settle, shown_item, upload
from playwright.sync_api import expect

import solvi_engine as sv
from solvi_workbench.data.orders import orders

GLASS = {"weight": 90, "days": 6, "goods": "glass"}
# Keys for each case, and the answer that they give. A new tag takes a second Enter.
TAG_KEYS = [
    (["Enter"], "bulky; fragile"),
    (["1", "r", "u", "Enter", "Enter"], "fragile; rush"),
    (["o", "d", "d", "Enter", "Enter", "Enter"], "bulky; fragile; odd"),
    (["4", "2", "ArrowDown", "Space", "Enter"], "odd"),
    (["1", "2", "Enter"], "none"),
]


def answer_by_keys(page, each):
    for first, *keys in each:
        shown_item(page)
        key(page, first)
        for pressed in keys:
            page.keyboard.press(pressed)
    sees(page, "Nothing is waiting")


def test_tags_and_numbers_are_built_and_then_reviewed_by_keyboard(workspace, serve, visit, tmp_path):
    url = serve().url
    rows = (
        orders(200)
        .drop(columns="price")
        .fillna("")
        .assign(tags=lambda frame: frame["tags"].str.split("; "))
        .to_dict("records")
    )
    reply = httpx.post(
        f"{url}/api/v1/systems/tags/build", json={"label": "tags", "rows": rows, "max_error": 0.001}, timeout=60
    )
    assert reply.json()["report"]["answer"] == "tags"
    decisions = [workspace.system("tags").ask(GLASS | {"weight": 90 + at}) for at in range(len(TAG_KEYS))]
    page = visit(f"{url}/review?system=tags")
    expect(page.locator("[data-ref=control] [aria-checked=true] .name")).to_have_text(["bulky", "fragile"])
    answer_by_keys(page, [keys for keys, _ in TAG_KEYS])
    final = [workspace.records.decision(each.id).final["tags"].answer for each in decisions]
    assert final == [answer for _, answer in TAG_KEYS]

    (tmp_path / "jira.csv").write_text("days,Labels,Labels\n" + "1,rush,\n2,bulky,rush\n3,odd,bulky\n" * 10)
    page.goto(f"{url}/build")
    upload(page, tmp_path / "jira.csv")
    sees(page, "3 tags:")

    sv.write_table(orders(60).drop(columns="tags").rename(columns={"price": "target"}), tmp_path / "prices.csv")
    page.goto(f"{url}/build")
    upload(page, tmp_path / "prices.csv")
    sees(page, "Say how far off a number may be")
    expect(page.get_by_role("button", name="Build", exact=True)).to_be_disabled()
    page.get_by_label("Right within").fill("0.5")
    page.keyboard.press("Tab")
    settle(page)
    press(page, "Build", exact=True)
    sees(page, "is right if it is within 0.5 of the true number")
    expect(page.get_by_role("tab", name="Doubtful labels")).to_have_count(0)
    decisions = [workspace.system("prices").ask(GLASS | {"weight": weight}) for weight in (50, 51)]
    page.goto(f"{url}/review?system=prices")
    refused = ["Enter", *"1x", "Enter", "Backspace", *",250", "Enter", *["Backspace"] * 5]
    answer_by_keys(page, [[*refused, *"12,5", "Enter"], ["e"]])
    final = [workspace.records.decision(each.id).final["target"].answer for each in decisions]
    assert final == [12.5, decisions[1].candidates[0][0]]
