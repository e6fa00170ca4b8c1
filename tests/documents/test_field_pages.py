from browsing import key, press, sees, settle, shown_item
from playwright.sync_api import expect

import solvi_engine as sv
from solvi_workbench.data.invoices import invoices

TEXT = "😀 <b>Norvik</b> Ltd\r\nSubtotal  1,000.00\r\nSales tax  70.00\r\nAmount due  $1,070.00\r\nCopy "
SELECT = """page => {
    const node = page.firstChild, at = node.data.indexOf("70.00");
    getSelection().setBaseAndExtent(node, at, node, at + 5);
}"""
KEYS = {"a": ["Enter"], "b": ["ArrowDown", "Enter"], "c": ["9", ".", "5", "Enter"], "d": ["Enter"], "e": ["n"]}


def test_a_value_is_picked_selected_or_typed_and_a_file_of_invoices_is_recognised(workspace, serve, visit, tmp_path):
    system = sv.build("total", invoices(40), max_error=0.001, storage=workspace)
    decisions = [system.ask({"text": TEXT + copy}) for copy in KEYS]
    url = serve().url
    page = visit(f"{url}/review?system=total")
    document = page.locator("[data-document]")
    for copy, keys in KEYS.items():
        shown_item(page)
        expect(document).to_contain_text(f"Copy {copy}")
        expect(document.locator("mark")).to_have_text(["1,070.00"])
        if copy == "d":
            document.evaluate(SELECT)
            document.dispatch_event("mouseup")
        key(page, keys[0])
        for pressed in keys[1:]:
            page.keyboard.press(pressed)
    sees(page, "Nothing is waiting")
    second = [answer for answer, _ in decisions[1]["total"].candidates if answer != "not stated"][1]
    final = [workspace.records.decision(each.id).final["total"].answer for each in decisions]
    assert final == ["1070.00", second, "9.5", "70.00", "not stated"]

    sv.write_table(invoices(60)[["text", "date", "total"]], tmp_path / "bills.csv")
    page.goto(f"{url}/build")
    page.locator("input[type=file]").set_input_files(tmp_path / "bills.csv")
    sees(page, "“total” is a field that holds a number.")
    settle(page)
    press(page, "Build", exact=True)
    sees(page, "labels for “total”, 3 are not in the document")
