"""A changing stream as people see it: on the pages, on the command line and over HTTP."""

import json

import pandas as pd
from browsing import go_to, open_tab, press, sees, settle
from built.test_learning import build, orders, policy, work
from click.testing import CliRunner
from playwright.sync_api import expect
from team.test_idempotency import client_of

import solvi_engine as sv
from solvi_workbench.cli import main


def answer_queue(workspace, truth, **only):
    for claim in workspace.reviews.claim("Bob", 10_000, filter=sv.Filter(**only)):
        workspace.reviews.answer(claim, truth(claim.input))


def past_orders(folder):
    frame = pd.DataFrame(orders(1_500, 0))
    frame.assign(verdict=list(map(policy(70), frame.to_dict("records")))).drop(columns="luck").to_csv(
        path := folder / "orders.csv", index=False
    )
    return path


def test_a_shift_a_stop_a_cut_and_a_recovery_that_no_admin_made(serve, visit, workspace):
    system = build(workspace)
    system.ask_many(orders(200, 3, shift=15))
    page = visit(f"{serve().url}/monitor")
    sees(page, "Every case goes to a person. It resumes by itself once the reviews show")
    sees(page, "of recent cases are")
    go_to(page, "review")
    sees(page, "Came in during a stop")

    workspace.reviews.release("Ann")
    answer_queue(workspace, policy(70))
    while not workspace.status("orders").course.cut and workspace.records.count() < 6_000:
        system.ask_many(orders(400, workspace.records.count(), shift=15))
    workspace.maintain()  # It records the cut, which the server would do only within a few seconds.
    go_to(page, "monitor")
    sees(page, "it answers fewer alone while its spot checks wait for an answer")
    sees(page, "It stopped once, and resumed by itself once.")

    answer_queue(workspace, policy(70), drawn=True)
    workspace.maintain()
    page.reload()
    sees(page, "Promise in force")
    sees(page, "Past alarm of")
    status = workspace.status("orders")
    account, known = status.account, page.locator("[data-certainties]")
    expect(known).to_contain_text(f"Counted. People have checked {account.checked} of the {account.answers:,} answers")
    expect(known).to_contain_text(f"Estimated. That points to about {account.estimate:.0f} mistakes")
    expect(known).to_contain_text(f"Proved. Whatever the cases were like, there are at most {account.most} mistakes")
    expect(page.locator("[data-cost] tr")).to_have_text(
        [f"Spot checks{status.cost.spot_checks}", "Cases handed over because of a stop200"]
    )
    page.get_by_role("tab", name="History and versions").click()
    events = page.locator("td:nth-child(2)").filter(visible=True, has_not_text=str(status.cost.spot_checks))
    expect(events).to_contain_text(["Flag lowered", "Flag raised", "Resumed", "Stopped", "Version 1 live"])


def test_a_learned_version_takes_one_click_and_is_never_called_proved(serve, visit, workspace):
    build(workspace)
    work(workspace, orders(700, 1), policy(45), learn=False)
    workspace.maintain()
    page = visit(f"{serve().url}/monitor")
    sees(page, "Version 2 against the live one")
    press(page, "Promote version 2")
    sees(page, "Version 2 is live.")
    work(workspace, orders(200, 2), policy(45), learn=False)
    page.reload()
    sees(page, "It resumed once after someone had made another version live.")
    sees(page, "Over the allowance")

    go_to(page, "report")
    sees(page, "its threshold is an estimate and not proved")
    expect(page.locator("[data-report]")).not_to_contain_text("% confidence")
    open_tab(page, "Learning")
    page.get_by_text("It goes live by itself").click()
    settle(page)
    press(page, "Use this setting")
    expect(page.locator("[data-differences]")).to_contain_text("new versions wait for a click")
    press(page, "Make it live")
    assert workspace.status("orders").keep_learning


def test_the_commands_and_the_api_set_learning_and_give_the_same_account(workspace, workspace_location, tmp_path):
    def run(*arguments, status=0):
        result = CliRunner().invoke(main, [*map(str, arguments), "--workspace", str(workspace_location)])
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in arguments else result.output

    run(
        "build", past_orders(tmp_path), "--label", "verdict", "--name", "orders", "--max-error", 0.03, "--keep-learning"
    )
    assert run("maintain") == "Nothing is due.\n"
    words = "Learning: new versions go live by themselves → new versions wait for a click"
    assert words in run("revise", "orders", "--no-keep-learning", "--preview")
    work(workspace, orders(700, 1), policy(45), learn=False)
    assert run("maintain") == "orders: version 2 was learned from the reviews. It is live.\n"
    work(workspace, orders(200, 2), policy(45), learn=False)
    (status,) = run("status", "--json", "--check", status=1)
    assert status["health"] == "over" and "clearly more than the promise allows" in status["warning"]
    assert (status["keep_learning"], status["threshold_basis"]) == (True, "estimated")
    assert f"there are at most {status['account']['most']} mistakes" in run("status")

    with client_of(workspace) as api:
        api.headers["authorization"] = "Bearer any"
        reply = api.get("/systems/orders/status").json()
        assert (reply["account"], reply["reviews"]) == (status["account"], status["reviews"])
        metrics = api.get("http://127.0.0.1/metrics").text
        assert f'solvi_mistakes{{kind="found",system="orders"}} {status["account"]["found"]}.0' in metrics
        api.post("/systems/orders/terms", json={"based_on": 2, "keep_learning": False, "confirm": True})
        options = {"label": "verdict", "max_error": 0.1, "keep_learning": True}
        api.post("/systems/more/build-from-file", content=past_orders(tmp_path).read_bytes(), params=options)
        assert {each["name"]: each["keep_learning"] for each in api.get("/systems").json()} == {
            "orders": False,
            "more": True,
        }
