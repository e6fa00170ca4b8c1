"""A lead states a missed-case promise and costs, builds, works the queue, and downloads a period report by group."""

from dataclasses import replace

from browsing import choose, download, go_to, key, open_page, open_tab, press, sees, settle, shown_item, type_in, upload
from money.payments import COSTS, payments
from playwright.sync_api import expect


def fill(page, label, number):
    box = page.get_by_role("spinbutton", name=label).locator("visible=true").first
    box.fill(str(number))
    box.press("Tab")
    settle(page)


def pick(page, label, option):
    choose(page, label, option)
    page.keyboard.press("Escape")  # a list of several choices stays open


def cases(count, seed):
    frame = payments(count, seed)
    return frame.assign(region=frame["amount"].map(lambda amount: ("north", "south")[amount % 2]))


def test_from_costs_to_a_period_report(serve, visit, workspace, tmp_path):
    cases(2_500, 0).to_csv(tmp_path / "payments.csv", index=False)
    today = cases(300, 1)
    today.drop(columns="verdict").to_csv(tmp_path / "today.csv", index=False)
    page = visit(f"{serve().url}/build", name="Lead")
    upload(page, tmp_path / "payments.csv")
    sees(page, "2,500 rows.")
    pick(page, "Missing a case of", "fraud")
    fill(page, "Missed in 100", 15)
    page.get_by_text("Money and capacity").click()
    fill(page, "Cost of a mistake", 10)
    sees(page, "Give the cost of a review too")
    fill(page, "Cost of a review", 2)
    type_in(page, "Currency", "EUR")
    pick(page, "A cost of its own for missing", "fraud")
    fill(page, "Cost of a missed fraud", 200)
    press(page, "Build", exact=True)

    sees(page, "At most 15 in 100 cases of “fraud” get another answer alone.")
    sees(page, "At its costs, another promise")
    expect(page.locator("[data-out=net]")).to_contain_text("EUR")
    assert workspace.money.costs("payments") == COSTS
    open_tab(page, "Money and capacity")
    fill(page, "Cases a day", 300)
    fill(page, "Cost of a mistake", "")
    press(page, "Save the costs")
    sees(page, "Nothing says what it costs to miss “fine”")
    fill(page, "Cost of a mistake", 10)
    press(page, "Save the costs")
    sees(page, "Cases a day: 300.")
    assert workspace.money.costs("payments") == replace(COSTS, cases_a_day=300)

    open_page(page, "Decide")
    upload(page, tmp_path / "today.csv")
    press(page, "Decide 300 rows")
    sees(page, "300 rows of today.csv decided")
    truths = dict(zip(today["payer"], today["verdict"], strict=True))
    queue = workspace.reviews.peek(limit=300)
    checks = [claim for claim in queue if claim.verdict.cause == "spot_check"]
    for claim in checks:
        workspace.reviews.answer(replace(claim, reviewer="Bob"), truths[claim.input["payer"]])
    likeliest = max(queue[len(checks) :], key=lambda claim: dict(claim.verdict.candidates).get("fraud", 0))
    page.get_by_role("link", name="Review the rest").click()
    sees(page, "highest expected cost first")
    assert shown_item(page) == likeliest.decision_id
    options = workspace.reviews.options_of(likeliest).options
    key(page, str(options.index(truths[likeliest.input["payer"]]) + 1))
    sees(page, "1 answered here")
    sees(page, "All saved")

    open_page(page, "Overview")
    sees(page, "Value so far")
    expect(page.locator("[data-value]")).to_contain_text(f"in {len(checks)} checked answers")

    open_page(page, "Period")
    pick(page, "Group by", "region")
    sees(page, "north")
    file = visit(download(page, "Download the report", tmp_path / "period.html").as_uri())
    for words in ("north", "south", "15 in 100 cases of “fraud”", "against reviewing every case"):
        sees(file, words)

    go_to(page, "report", "Doubtful labels")
    press(page, "Send to the queue")
    sees(page, "for a reviewer.")
    assert {each.state for each in workspace.doubts.of("payments")} == {"waiting"}
    for _ in range(2):  # the second time, the address stays the same
        page.get_by_role("tab", name="Report", exact=True).click()
        page.get_by_role("link", name="See it").click()
        expect(page.get_by_role("tab", name="Money and capacity")).to_have_attribute("aria-selected", "true")
        settle(page)
    press(page, "Use the recommended promise")
    sees(page, "Missed cases of “fraud”")
    press(page, "Make it live")
    sees(page, "Its promise is the recommended one")

    go_to(page, "team", "Queues")
    choose(page, "Order", "Largest value of a column")
    choose(page, "By the column", "amount")
    press(page, "Use this order")
    sees(page, "is now worked largest “amount” first")
    go_to(page, "review?cause=doubted")
    sees(page, "This is a labelled example")
