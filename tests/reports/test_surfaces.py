"""Groups and the period report from the command line, over HTTP and on the pages."""

import json

import httpx
import refunding
from browsing import choose, download, go_to, press, sees, settle, upload
from playwright.sync_api import expect
from reports.test_groups import loans

import solvi_engine as sv


def test_the_command(workspace, cli, tmp_path):
    refunding.build(workspace).ask_many(refunding.cases(50))
    version = json.loads(cli("report", "refunds", "--by", "reason", "--json"))
    assert (
        version["groups"][0]["column"] == "reason" and "By reason" in version["text"] and version["weak_spots"]["tried"]
    )
    period = ["report", "refunds", "--from", "2026-01-01", "--to", "2199-12-31", "--by", "reason"]
    assert "50 cases decided" in cli(*period)
    cli(*period, "--timezone", "Asia/Tokyo", "--html", "period.html")
    assert "2026-01-01 to 2199-12-31 (Asia/Tokyo)" in (tmp_path / "period.html").read_text()
    assert "Drop --version" in cli(*period, "--version", 1, status=2)


def test_a_lead_finds_a_weak_group_and_downloads_a_period_by_it(workspace, serve, visit, tmp_path):
    frame = loans().replace({"isles": "<i>isles"})
    system = sv.build("label", frame, max_error=0.1, exclude=["region"], name="loans", storage=workspace)
    system.ask_many(frame[:300].drop(columns="label"))
    url = serve().url
    with httpx.Client(base_url=f"{url}/api/v1/systems/loans", trust_env=False, timeout=60) as api:
        groups = api.get("/groups", params={"by": ["region", "score"]}).json()
        assert groups["weak_spots"]["found"][0]["where"] == {"region": "north"} and len(groups["groups"]) == 2
        assert "By agent" in api.get("/report.html", params={"by": "agent"}).text
        assert api.get("/period-report", params={"from": "2026-01-01", "by": "sex"}).json()["volumes"]["cases"] == 300
        assert "No case was" in api.get("/period-report.html", params={"from": "2020-01-01", "to": "2020-01-31"}).text
        assert [api.get("/period-report", params={name: "x"}).status_code for name in ("to", "til")] == [400, 422]

    page = visit(f"{url}/report")
    sees(page, "Where region is “north”")
    sees(page, "The model reads “sex”")
    page.get_by_role("tab", name="Groups").click()
    sees(page, "in “Keep the promise for each value of”")
    sees(page, "By sex")
    settle(page)
    go_to(page, "period")
    choose(page, "Group by", "region")
    sees(page, "<i>isles")
    page.keyboard.press("Escape")
    file = download(page, "Download the report", tmp_path / "period.html")
    press(page, "Last year")
    sees(page, "No case was decided in this period.")
    assert "by=region" in page.url and "from=" in page.url

    frame[:200].to_csv(tmp_path / "loans.csv", index=False)
    go_to(page, "build")
    upload(page, tmp_path / "loans.csv")
    sees(page, "The model reads “sex”")

    paper = visit(file.as_uri())
    expect(paper.locator("[data-groups] tbody tr")).to_have_count(6)
    assert workspace.verify(paper.locator("[data-checkpoint]").inner_text()).ok
    paper.set_viewport_size({"width": 390, "height": 800})
    assert paper.locator("[data-limits] .wide").evaluate("table => table.scrollWidth <= table.clientWidth")
    paper.emulate_media(media="print")
    paper.set_viewport_size({"width": 688, "height": 1000})  # A4 within its margins
    assert paper.evaluate("document.documentElement.scrollWidth") <= 688
