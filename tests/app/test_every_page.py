"""One walk through every page and tab, at a tablet's width, in a workspace where every text is hostile."""

from urllib.parse import quote

import openpyxl
import pandas as pd
from axe_playwright_python.sync_playwright import Axe
from browsing import download, go_to, press, sees, upload
from playwright.sync_api import expect

import solvi_engine as sv

PASSWORD = "a long synthetic password"
TABLET = {"width": 820, "height": 1180}
QUICK = {"resultTypes": ["violations"], "selectors": False}
STREAMLITS_OWN = {"presentation-role-conflict"}  # its file uploader


def hostile(field):
    """A formula, HTML, Markdown and SQL. Were any of it obeyed, the page would ask for /x or lose some letters."""
    return f"=1+{field}<img src=/x onerror=x()>![](/x)**b**';--"


SYSTEM, ASKS, COLUMN, CELL, LABEL, NEW, PERSON, NOTE, FILE, RULES = map(
    hostile, ["system", "asks", "column", "cell", "label", "new", "person", "note", "file", "rules"]
)
SUBJECT, RELATION, VALUE, TELLER, WHY, TOKEN = map(hostile, ["subject", "relation", "value", "teller", "why", "token"])


def fill(workspace):
    workspace.accounts.add(PERSON, "admin", PASSWORD)
    workspace.accounts.add_token(PERSON, TOKEN, ["read"], by=PERSON)
    knowledge = workspace.knowledge
    facts = pd.DataFrame({"key": [SUBJECT, "other"], RELATION: [VALUE, "plain"]})
    imported = knowledge.import_table(facts, "key", source="person", by=TELLER, name=FILE).id
    knowledge.retract(knowledge.history("other", RELATION)[0].id, by=PERSON, why=WHY)
    for teller in (TELLER, PERSON):
        knowledge.tell((CELL, RELATION, teller), source="person", by=teller)
    examples = pd.DataFrame(
        {COLUMN: [[CELL, "b", "c", "d"][n % 4] for n in range(400)], "key": "nobody", "answer": [LABEL, "no"] * 200}
    )
    system = sv.build(
        sv.Question("answer", ASKS, sv.Answer.choice([LABEL, "no"])),
        examples,
        max_error=0.1,
        name=SYSTEM,
        storage=workspace,
        kinds={COLUMN: "category"},
        lookups=[sv.Lookup("key", RELATION)],
        conditions=[{"when": [{"column": RELATION, "op": "not_blank"}], "then": LABEL}],
    )
    system.ask_many([{COLUMN: CELL, "key": SUBJECT}], source=FILE)
    first, *_ = system.ask_many([{COLUMN: NEW, "key": "nobody"}] * 200, source=FILE)
    policy = workspace.policy(SYSTEM)
    policy.prepare_edition(f"{RULES}\n\nNever {WHY}.".replace("**", "*"), source=FILE).apply(by=PERSON)
    policy.write(1, [sv.Clause(COLUMN, "eq", CELL)], "no", by=PERSON)
    workspace.teamwork.set_policy(SYSTEM, by=PERSON, guidelines=RULES)
    claim = workspace.reviews.claim(PERSON, filter=sv.Filter(SYSTEM))[0]
    workspace.reviews.answer(claim, NEW, note=NOTE, new_label=True)
    workspace.label(examples[:12], name=FILE, answers=[LABEL, NEW], max_error=0.1, instructions=RULES, by=PERSON)
    return first.id, imported, knowledge.history(SUBJECT, RELATION)[0].id


def sign_in(page, name):
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    sees(page, "Sign out")


def faults_of(page, **options):
    if not page.evaluate("'axe' in window"):
        page.evaluate(Axe().axe_script)
    found = page.evaluate("options => axe.run(options).then(results => results.violations)", QUICK | options)
    return [(one["id"], node["html"]) for one in found if one["id"] not in STREAMLITS_OWN for node in one["nodes"]]


def look(page, *texts, in_the_dark=False, on_a_phone=False):
    for text in texts:
        sees(page, text)
    assert faults_of(page) == [], page.url
    assert page.get_by_role("main").evaluate("main => main.scrollWidth <= main.clientWidth"), page.url
    if on_a_phone:
        page.set_viewport_size({"width": 390, "height": 844})
        assert faults_of(page, runOnly=["scrollable-region-focusable"]) == [], page.url
        page.set_viewport_size(TABLET)
    if in_the_dark:
        page.emulate_media(color_scheme="dark")
        expect(page.get_by_test_id("stApp")).to_have_css("color-scheme", "dark")
        assert faults_of(page, runOnly=["color-contrast"]) == [], page.url
        page.emulate_media(color_scheme="light")
        expect(page.get_by_test_id("stApp")).to_have_css("color-scheme", "light")


def test_users_text_stays_text_and_every_page_is_accessible(serve, visit, workspace, tmp_path):
    decision, imported, fact = fill(workspace)
    url = serve().url
    page, failed = visit(f"{url}/report", name=None, reduced_motion="reduce"), []
    page.set_viewport_size(TABLET)
    page.context.on("response", lambda got: (got.status >= 400 or got.url.endswith("/x")) and failed.append(got.url))
    assert faults_of(page) == []
    sign_in(page, PERSON)
    page.add_style_tag(content="* { transition: none !important }")
    views = {
        ("", None): [SYSTEM, COLUMN],
        ("report", None): [COLUMN, LABEL, RELATION],
        ("report", "Groups"): ["Weak spots"],
        (f"period?by={quote(COLUMN)}", None): [f"By {COLUMN}", NEW],
        ("report", "Conditions"): [RELATION],
        ("report", "Columns"): [COLUMN],
        ("policy", None): [COLUMN, CELL, PERSON, "rules<img src=/x"],
        ("policy", "Text and editions"): [FILE, "why<img src=/x"],
        ("decide", None): [COLUMN],
        ("decide", "One case"): [COLUMN],
        ("review", None): [ASKS, COLUMN, NEW, LABEL, RULES],
        ("labelling", None): [LABEL, NEW],
        ("labelling", "Similar cases"): [COLUMN, CELL],
        ("monitor", "History and versions"): [COLUMN],
        ("knowledge", None): [SUBJECT, RELATION, VALUE, TELLER],
        ("knowledge", "Take back"): [FILE, PERSON, WHY],
        (f"knowledge?item={fact}", None): [SUBJECT, TELLER, LABEL],
        (f"knowledge?retract={imported}", None): [FILE, LABEL],
        ("records", None): [SYSTEM, PERSON, NOTE, COLUMN],
        ("records", "Checkpoints and receipts"): [],
        ("records", "Try to tamper"): [COLUMN],
        (f"records?id={decision}", None): [SYSTEM, ASKS, COLUMN, NEW, PERSON, NOTE],
        ("backends", None): [],
        ("team", None): [PERSON, SYSTEM],
        ("team", "Queues"): [],
        ("team", "People"): [PERSON],
        ("team", "API tokens"): [TOKEN, PERSON],
        (f"records?id={NOTE}", None): ["Go to Records"],
    }
    for (address, tab), texts in views.items():
        go_to(page, address, tab)
        look(page, *texts, in_the_dark=address in ("", "review", "monitor"), on_a_phone=address == "records")

    cases = tmp_path / f"{FILE.replace('/', '')}.csv"
    pd.DataFrame({COLUMN: [CELL, NEW], "key": SUBJECT}).to_csv(cases, index=False)
    for address, texts in (("build", [COLUMN, CELL, SUBJECT]), ("decide", ["Decide 2 rows"])):
        go_to(page, address)
        upload(page, cases)
        look(page, *texts)
    press(page, "Decide 2 rows")
    look(page, f"2 rows of {cases.name}", LABEL)

    sheet = openpyxl.load_workbook(download(page, "Download Excel", tmp_path / "answers.xlsx")).active
    cells = [cell for row in sheet.iter_rows() for cell in row]
    assert {COLUMN, CELL, LABEL} <= {cell.value for cell in cells} and "f" not in {cell.data_type for cell in cells}
    table = pd.read_csv(download(page, "Download CSV", tmp_path / "answers.csv"), header=None, dtype=str)
    assert f"'{LABEL}" in table.to_numpy() and not table.stack().dropna().str.startswith("=").any()

    go_to(page, "report")
    report = download(page, "Download for stakeholders", tmp_path / "report.html")
    go_to(page, f"records?id={decision}")
    press(page, "Get a receipt")
    receipt = download(page, "Receipt to read", tmp_path / "receipt.html")
    for file, texts in ((report, [SYSTEM, ASKS, LABEL, COLUMN]), (receipt, [SYSTEM, COLUMN, NEW])):
        page.goto(file.as_uri())
        look(page, *texts)
        expect(page.locator("img")).to_have_count(0)
    assert failed == []

    workspace.accounts.add("Auditor", "viewer", PASSWORD)
    sign_in(page := visit(url, name=None), "Auditor")
    sees(page, "waiting cases")
    expect(page.get_by_role("main").get_by_role("link")).to_have_text(
        ["See the job", "Report", "Monitor", "Records"]
    )  # no Review
