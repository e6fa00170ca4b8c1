from browsing import key, press, sees, settle, shown_item
from playwright.sync_api import expect

import solvi_engine as sv
from solvi_workbench.data.products import pairs

TEXT = "😀 <img src=x> Rent is due. Pets stay out.\r\n\r\nRent is due. Notice is 30 days. It must be written."
SELECT = """page => {
    const node = page.lastChild, at = node.data.indexOf("Pets");
    getSelection().setBaseAndExtent(node, at + 1, node, at + 3);
}"""
KEYS = {
    "labels": (sv.Answer.labels(["a", "b", "c"]), ["3", "ArrowDown", "Space", "Enter"], "a; c"),
    "ranking": (sv.Answer.ranking(["a", "b", "c"]), ["2", "Enter", "3", "Enter"], "b > c > a"),
    "range": (sv.Answer.range(), ["-", "3", "Enter", "4", ".", "5", "Enter"], "-3 to 4.5"),
    "text": (sv.Answer.text(), ["n", "o", "o", "n", "Enter"], "noon"),
    "found": (
        sv.Answer.span(),
        ["/", "3", "0", "Enter", "Shift+ArrowDown", "1"],
        "Notice is 30 days. It must be written.",
    ),
    "two": (
        sv.Answer.span(),
        ["/", "p", "e", "Enter", "+", "ArrowDown", "ArrowDown", "1"],
        "Pets stay out. […] Notice is 30 days.",
    ),
    "mouse": (sv.Answer.span(), ["1"], "Pets"),
    "absent": (sv.Answer.span(), ["2"], "not stated"),
}


def test_every_control_by_keyboard_then_a_pair_and_a_build_from_documents(workspace, serve, visit, tmp_path):
    catalog = sv.Catalog()
    for name in KEYS:
        catalog.rule(name)(lambda text: None)
    questions = [sv.Question(name, f"Ask {name}", answer) for name, (answer, *_) in KEYS.items()]
    decision = sv.System(catalog, questions, name="kinds", storage=workspace).ask({"text": TEXT})
    table = pairs(40)
    sv.build("same", table, max_error=0.001, name="offers", storage=workspace).ask(
        {"left_name": "Norvik <b>kettle</b> AB-12 red", "right_name": "Norvik <b>kettle</b> ab12 blue"}
        | dict.fromkeys(("left_price", "right_price"), 30)
    )
    url = serve().url
    page = visit(f"{url}/review?system=kinds")
    for name in sorted(KEYS):
        shown_item(page)
        expect(page.locator("[data-ref=asks]")).to_have_text(f"Ask {name}")
        if name == "mouse":  # a part of a word grows to the whole of it
            page.locator("[data-document]").evaluate(SELECT)
            page.locator("[data-document]").dispatch_event("mouseup")
        key(page, KEYS[name][1][0])
        for pressed in KEYS[name][1][1:]:
            page.keyboard.press(pressed)
    sees(page, "Nothing is waiting")
    final = workspace.records.decision(decision.id).final
    assert {name: final[name].answer for name in KEYS} == {name: answer for name, (*_, answer) in KEYS.items()}

    page.goto(f"{url}/review?system=offers")
    expect(page.locator(".pair mark")).to_have_text(["red", "blue"])
    expect(page.locator(".pair b")).to_have_count(0)

    page.goto(f"{url}/build")
    page.get_by_text("Contracts", exact=True).click()
    sees(page, "Which columns hold its clauses?")
    settle(page)
    press(page, "Build", exact=True)
    sees(page, "false claim")
