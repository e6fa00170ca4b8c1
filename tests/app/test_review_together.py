"""The Review, Team and Records pages while colleagues act too. Each test shares one server among several faults."""

import httpx
import leave
from browsing import choose, go_to, key, open_page, press, sees, shown_item
from playwright.sync_api import expect

import solvi_engine as sv


def queue(workspace, count, options=("pay", "refuse", "ask"), name="claims"):
    steps = sv.Catalog()
    steps.rule("route")(lambda text: None)
    question = sv.Question("route", "What now?", sv.Answer.choice(options))
    system = sv.System(steps, [question], name=name, storage=workspace, key="ticket")
    return system, [d.id for d in system.ask_many({"ticket": f"T-{n}", "text": f"case {n}"} for n in range(count))]


def final(workspace, id):
    return workspace.records.decision(id).final["route"]


def answer(page, *keys):
    """Give one answer, wait until the server has replied, and return the item's id."""
    id = shown_item(page)
    with page.expect_response("**/api/review/answer"):
        for name in keys:
            key(page, name)
    return id


def test_the_desk_loses_nothing_and_keeps_its_keys(serve, visit, workspace):
    system, ids = queue(workspace, 40)
    queue(workspace, 3, [f"topic {number}" for number in range(12)], "topics")
    workspace.teamwork.define("claims", "pay", "The <b>receipt</b> is there.", by="Lead")
    url = serve().url
    page = visit(f"{url}/review")
    pill, refusals = page.locator("[data-ref=saving]"), page.locator("[data-ref=refusals]")
    sees(page, "The <b>receipt</b> is there.")
    sees(page, "Key: T-0")
    assert httpx.get(f"{url}/api/v1/queue?text=t-39", trust_env=False).json()["items"][0]["key"] == "T-39"

    page.keyboard.type("?.odd\nfraud")
    answer(page, "ArrowDown", "Enter")
    key(page, "ArrowLeft")
    expect(page.locator("[data-ref=second]")).to_have_attribute("aria-pressed", "true")
    answer(page, "4")
    expect(pill).to_have_text("All saved")
    (second,) = workspace.reviews.claim("Bob")
    assert second.decision_id == ids[0]
    workspace.reviews.answer(second, "fraud", new_label=True)
    assert final(workspace, ids[0]).answer == "fraud"

    workspace.teamwork.assign(sv.Filter(text="T-1"), by="Lead", to="Bob")
    assert final(workspace, answer(page, "1")).reviewer == "Ann"

    system.ask({"ticket": "T-2", "text": "changed"})
    page.keyboard.type(".call them\n")
    assert answer(page, "2") == ids[2]
    expect(refusals).to_contain_text("case 2")
    page.get_by_text("Set your number keys").click()
    page.get_by_label("Key 1").select_option(label="ask")
    workspace.reviews.answer(workspace.reviews.claim("Bob")[0], "abuse", new_label=True)
    workspace.teamwork.rename("claims", "refuse", "deny", by="Lead")
    page.reload()
    for words in ("Your answer “refuse” was not saved", "the case was decided again", "Your note: call them"):
        expect(refusals).to_contain_text(words)
    expect(pill).to_have_text("1 not saved")
    press(page, "Dismiss")
    expect(pill).to_have_text("All saved")
    expect(page.locator("[data-ref=choices] [role=option]")).to_contain_text(
        ["1ask", "2deny", "3pay", "4fraud", "5abuse"]
    )

    go_to(page, f"records?id={ids[2]}")
    sees(page, "This decision was replaced")
    sees(page, "Key: T-2")
    go_to(page, "review?system=topics")
    sees(page, "topic 11")
    assert final(workspace, answer(page, "9")).answer == "topic 8"
    workspace.archive("topics", by="Lead")
    answer(page, "1")
    expect(refusals).to_contain_text("its system is archived")
    workspace.unarchive("topics", by="Lead")
    with page.expect_response("**/api/review/answer"):
        press(page, "Send it again")
    expect(pill).to_have_text("All saved")


def test_bulk_answers_second_opinions_and_a_lead(serve, visit, workspace):
    _, ids = queue(workspace, 5)
    workspace.teamwork.set_policy("claims", by="Lead", second_opinions=1)
    url = serve().url
    ann = visit(f"{url}/review")
    ann.get_by_text("Answer many at once").click()
    expect(ann.locator("details[style*=height]")).to_have_count(0)
    ann.get_by_role("combobox", name="Answer for all").click()
    ann.keyboard.type("refu")
    expect(ann.get_by_role("option", name="refuse", exact=True)).to_be_visible()
    ann.keyboard.press("Enter")
    ann.get_by_role("textbox", name="Note for all").fill("too late")
    ann.get_by_role("button", name="Answer 5 cases").click()
    sees(ann, "Answered 5 cases with “refuse”.")

    (first,) = workspace.reviews.history(ids[0])
    bob = visit(f"{url}/records", name="Bob")
    for address in ("records", f"records?id={ids[0]}", f"records?id={first.id}"):
        go_to(bob, address)
        sees(bob, "A first opinion")
        assert "too late" not in bob.content()
    go_to(bob, "review")
    assert answer(bob, "1") == ids[0]

    ann.reload()
    ann.get_by_text("Answer many at once").click()
    press(ann, "Undo the last bulk answer")
    sees(ann, "Took back 4 answers. The other 1")
    go_to(ann, "team", "Queues")
    choose(ann, "Label to define", "refuse")
    ann.get_by_role("textbox", name="What it means").fill("No receipt.")
    press(ann, "Define")
    sees(ann, "has its definition now")
    workspace.teamwork.set_policy("claims", by="Lead", due_hours=5)
    ann.get_by_role("tab", name="Queues").click()
    ann.get_by_role("textbox", name="Guidelines").fill("Be kind.")
    press(ann, "Save")
    sees(ann, "Saved.")
    policy = workspace.teamwork.policy("claims")
    assert (policy.guidelines, policy.due_hours) == ("Be kind.", 5)

    go_to(bob, "team")  # which gives back what the desk held
    go_to(ann, "review")
    ann.get_by_role("link", name="1 disagreement to settle").click()
    for words in ("Disagreements", "1 waiting", "Bob said “pay”", "too late", "No receipt."):
        sees(ann, words)

    workspace.rename("claims", "damages", by="Lead")
    workspace.archive("damages", by="Lead")
    go_to(bob, "records?system=claims")
    sees(bob, "Decision · damages")
    expect(bob.get_by_role("combobox", name="System")).to_have_value("damages (archived)")


def test_a_withdrawn_file_leaves_the_desk_and_records_show_what_stands(serve, visit, workspace):
    system, (kept,) = queue(workspace, 1)
    wrong = system.ask_many(({"ticket": f"W-{n}", "text": "x"} for n in range(8)), source="wrong.csv", priority="high")
    page = visit(f"{serve().url}/review")
    assert shown_item(page) == wrong[0].id
    workspace.withdraw(workspace.records.batches()[0].id, by="Lead", why="the wrong file")
    answer(page, "1")
    sees(page, "its batch was withdrawn")
    sees(page, "1 waiting")
    expect(page.get_by_role("button", name="Send it again")).to_have_count(0)
    page.wait_for_function("solviDesk.held.items.length === 2 && !solviDesk.held.filling")
    key(page, "ArrowRight")  # The case on screen is never swapped under the reviewer's fingers.
    assert answer(page, "1") == kept

    workspace.outcomes.attach(kept, "refuse", by="Lead")
    go_to(page, "records")
    sees(page, "Reported outcome")
    expect(page.get_by_text("Withdrawn", exact=True)).to_have_count(8)
    go_to(page, f"records?id={kept}")
    sees(page, "Final answer: refuse, as reported in an outcome")

    address = f"{page.url.split('/records')[0]}/healthz"
    workspace.webhooks.add(address)
    go_to(page, "team", "Webhooks")
    choose(page, "Webhook", address)
    press(page, "Pause")
    sees(page, "The webhook is paused")
    assert workspace.webhooks.all()[0].paused
    press(page, "Resume")
    sees(page, "The webhook is on again")
    assert not workspace.webhooks.all()[0].paused


def test_a_refused_undo_and_back_after_signing_out(serve, visit, workspace):
    workspace.accounts.add("Ann", "admin", "a long password")
    ids = [d.id for d in leave.escalating(workspace).ask_many({"text": f"case {n}"} for n in range(2))]
    page = visit(f"{serve().url}/records", name=None)
    page.get_by_label("Name").fill("Ann")
    page.get_by_label("Password").fill("a long password")
    page.keyboard.press("Enter")
    open_page(page, "Review")
    answer(page, "?", "1")
    workspace.reviews.answer(workspace.reviews.claim("Bob")[0], "pay")
    key(page, "ArrowLeft")
    sees(page, "Your undo was not saved")
    expect(page.locator("[data-ref=work]")).to_have_attribute("data-item", ids[1])
    sees(page, "1 waiting · 1 answered here")

    press(page, "Dismiss")
    guard = sv.Guard(workspace, name="payments")

    @guard.tool()
    def pay(amount: float) -> str:
        return "paid"

    @guard.policy("pay", on_fail="escalate")
    def small(amount: float) -> bool:
        """A large payment needs a person."""
        return amount < 100

    call = guard.call({"name": "pay", "arguments": {"amount": 250}}, [{"role": "user", "content": "Pay 250."}])
    go_to(page, "review?system=payments")
    sees(page, "Needs approval")
    answer(page, "1")
    assert guard.resume(call.id).outcome == "allow"
    key(page, "ArrowLeft")
    sees(page, "has been run, so its approval cannot be taken back")
    expect(page.locator("[data-ref=work]")).to_be_hidden()

    page.get_by_role("link", name="Sign out").click()
    for _ in range(2):
        expect(page.get_by_role("button", name="Sign in")).to_be_visible()
        page.go_back()
    expect(page.get_by_role("button", name="Sign in")).to_be_visible()
