"""Documents from the build to the desk, and their originals through erasure and copies."""

import httpx
import pandas as pd
import pytest
from browsing import key, open_page, press, sees, upload
from playwright.sync_api import expect
from texts.papers import letters, mail, pdf

import solvi_engine as sv
from solvi_engine.errors import NotFound
from solvi_engine.tables.documents.archives import zipped

WHO = {"by": "Lead", "why": "asked"}
SCAN, LARGE = pdf(None), pdf("Zoe Quill writes about a broken parcel") + b"\n%" + b"x" * 2_500_000
NEW = [("scan.pdf", SCAN), ("zoe.pdf", LARGE), *((name, content) for _, name, content in letters(4, 900))]


@pytest.fixture(autouse=True)
def words_alone(monkeypatch):
    monkeypatch.setenv("SOLVI_ENCODER", "off")


def by_folder(count=160):
    return zipped((f"{label}/{name}", content) for label, name, content in letters(count))


@pytest.fixture
def system(workspace):
    return sv.build("folder", sv.read_table(by_folder()), name="post", max_error=0.1, storage=workspace)


def test_originals_are_stored_once_survive_copies_and_go_with_their_cases(workspace, system, tmp_path):
    cases = sv.read_table(zipped(NEW))
    decided = {each.input["file"]: each for each in system.ask_many(cases)}
    scan, zoe = decided["scan.pdf"], decided["zoe.pdf"]
    assert scan.by == "human" and "scan" in scan.why and decided["900.eml"].answer == "invoice"
    system.ask_many(cases)
    assert len(workspace.records.search(sv.Query(kind="original"))) == len(NEW) + 2  # the large one has three parts
    assert workspace.verify().ok and workspace.replay().ok

    workspace.export_ledger(tmp_path / "export.jsonl")
    with sv.Workspace.restore(tmp_path / "export.jsonl", tmp_path / "copy") as copy:
        assert copy.records.original(zoe.input["original"]) == LARGE

    assert list(workspace.erase_value("Zoe Quill", **WHO).records.values()).count("original") == 3
    workspace.erase(scan.id, **WHO)
    for gone in (zoe, scan):
        with pytest.raises(NotFound):
            workspace.records.original(gone.input["original"])
    assert workspace.records.has_original(decided["900.eml"].input["original"]) and workspace.verify().ok
    system.ask_many(cases)
    assert workspace.records.original(scan.input["original"]) == SCAN


def test_neither_the_model_nor_a_slow_path_sees_a_files_path():
    files = [("invoice/scan.pdf", SCAN), *((f"{label}/{name}", content) for label, name, content in letters(160))]
    seen, pairs = [], [(case, case.pop("folder")) for case in sv.read_table(zipped(files)).to_dict("records")]
    system = sv.build("kind", pairs, max_error=0.1, slow=lambda case: seen.append(case) or "invoice")
    assert system.required == ("text",) and {name for case in seen for name in case} == {"text"}


@pytest.mark.only_on("sqlite")
def test_the_commands_take_a_folder_and_a_table_of_file_names(cli, tmp_path):
    (tmp_path / "post").mkdir()
    for _, name, content in (written := list(letters(160))):
        (tmp_path / "post" / name).write_bytes(content)
    (tmp_path / "labels.csv").write_text("name,kind\n" + "".join(f"{name},{label}\n" for label, name, _ in written))
    cli("build", "post", "--labels", "labels.csv", "--label", "kind", "--name", "post", "--max-error", 0.1)
    (tmp_path / "one.txt").write_text("Your invoice for order 7.\nThe total includes tax.\nReference R7")
    cli("decide", "post", "one.txt", "--out", "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")[["file", "answer"]].to_numpy().tolist() == [["one.txt", "invoice"]]


@pytest.mark.only_on("sqlite")
def test_a_labelling_job_leaves_scans_to_people_and_goes_live(workspace):
    files = [(f"box {name[-1]}/{name}", content) for _, name, content in letters(300)]
    scans = [(f"scans/{number}.pdf", SCAN + b"\n%" + bytes([number])) for number in range(40, 70)]
    truth = {name: label for label, name, _ in letters(300)}
    job = workspace.label(
        sv.read_table(zipped(files + scans)), name="post", answers=["invoice", "complaint"], max_error=0.2
    )
    while not job.advance().done:
        for claim in workspace.reviews.claim("Ann", 100):
            assert workspace.records.has_original(claim.input["original"])
            assert ("a scan" in claim.verdict.why) == claim.input["file"].startswith("scans/")
            workspace.reviews.answer(claim, truth.get(claim.input["file"].partition("/")[2], "invoice"))
    result = job.result()
    by_machine = result[result.answered_by == "s1"]
    assert len(by_machine) and not by_machine.file.str.startswith("scans/").any()
    assert job.go_live().required == ("text",)
    digest = result.original[result.text.fillna("").str.contains("R299")].item()
    workspace.erase_value("R299", **WHO)
    assert not workspace.records.has_original(digest) and workspace.verify().ok


@pytest.mark.only_on("sqlite")
def test_over_http_an_original_needs_the_scope_read_and_runs_nothing(workspace, system, serve):
    workspace.accounts.add("Ann", "admin", "correct horse battery")
    asker, reader = (
        {"authorization": f"Bearer {workspace.accounts.add_token('Ann', s, [s])}"} for s in ("ask", "read")
    )
    page = b"<html><script>alert(1)</script><p>The parcel arrived broken.</p></html>"
    with httpx.Client(base_url=f"{serve().url}/api/v1", trust_env=False, timeout=60) as api:
        sent = {"content": zipped([("scan.pdf", SCAN), ("page.html", page)]), "headers": asker}
        web, scan = api.post("/systems/post/ask-file", **sent).json()
        assert (scan["file"], scan["answers"]["folder"]["by"]) == ("scan.pdf", "human")
        assert all(reply["repeated"] for reply in api.post("/systems/post/ask-file", **sent).json())
        web, scan = (
            f"/originals/{workspace.records.decision(each['id']).trace.input['original']}" for each in (web, scan)
        )
        assert [api.get(scan, headers=who).status_code for who in ({}, asker, reader)] == [401, 403, 200]
        assert api.get(scan, headers=reader).headers["content-type"] == "application/pdf"
        got = api.get(web, headers=reader, params={"name": 'a/b"\r\n.html'})
        assert got.content == page and got.headers["content-type"] == "application/octet-stream"
        assert got.headers["content-disposition"] == "attachment; filename*=UTF-8''b%22%0D%0A.html.txt"
        assert (got.headers["cache-control"], got.headers["x-content-type-options"]) == ("no-store", "nosniff")
        assert api.get("/originals/sha256:none", headers=reader).status_code == 404


@pytest.mark.only_on("sqlite")
def test_from_a_zip_to_the_desk(workspace, serve, visit, tmp_path):
    (tmp_path / "post.zip").write_bytes(by_folder())
    thread = (
        "Что это? <img src=x onerror=alert(1)>\n" + "Очень длинное письмо. " * 40 + "\n\nOn Monday, Bo wrote:\n> Old"
    )
    (tmp_path / "a.eml").write_bytes(letter := mail(thread, subject="Вопрос о моей посылке"))
    (tmp_path / "scan.pdf").write_bytes(SCAN)
    page = visit(f"{serve().url}/build")
    upload(page, tmp_path / "post.zip")
    sees(page, "Read 160 files")
    press(page, "Build", exact=True)
    expect(page.locator(".sv h1")).to_have_text("Report")
    assert workspace.system("post").key is None
    workspace.built("post").revise(conditions=[{"when": [{"column": "file", "op": "eq", "value": "a.eml"}]}])

    open_page(page, "Decide")
    page.get_by_text("Several documents").click()
    sees(page, "each one case")
    upload(page, [tmp_path / "a.eml", tmp_path / "scan.pdf"])
    press(page, "Decide 2 rows")
    sees(page, "2 rows: 2 new")
    open_page(page, "Review")
    case = page.locator("[data-ref=case]")
    expect(case).to_contain_text("<img src=x onerror=alert(1)>")
    expect(case.locator(".prose .soft").last).to_contain_text("> Old")
    with page.expect_download() as started:
        page.get_by_role("link", name="Open the original").click()
    assert started.value.suggested_filename == "a.eml" and started.value.path().read_bytes() == letter
    key(page, "ArrowRight")
    sees(page, "The file is a scan")
