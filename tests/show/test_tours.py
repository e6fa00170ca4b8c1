import json
import runpy
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import httpx

tours = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "space.py")))
CALM = {"reduced_motion": "reduce"}  # animations only cost time here


def test_two_visitors_tour_the_exported_space(cli, visit, tmp_path):
    cli("space", "export", "out")
    assert "sdk: gradio" in (tmp_path / "out" / "README.md").read_text().split("---")[1]
    assert "not empty" in cli("space", "export", "out", status=2)
    with tours.running(sys.executable, tmp_path / "out", tmp_path) as address:
        pages = [visit(address, **CALM), visit(address, color_scheme="dark", **CALM)]
        assert len({tab for tab, _, _ in tours.tour_space(pages)}) == 14
        assert httpx.post(f"{address}/gradio_api/queue/join", content=b"0" * 4_000_001).status_code == 413
        assert len(list(tmp_path.glob("solvi-visit-*"))) == 2
        for page in pages:
            page.close()
        for _ in range(600):
            if not list(tmp_path.glob("solvi-visit-*")):
                break
            time.sleep(0.1)
        assert not list(tmp_path.glob("solvi-visit-*"))


def test_the_pages_play_and_leave_the_teams_ledger_alone(workspace, serve, visit):
    server, records = serve(), workspace.records.count()
    page = visit(f"{server.url}/arcade")
    first = page.locator(".animation").first
    tours.expect(first.locator("[data-count=s2]")).not_to_have_text("0")  # the animation runs by itself
    scrub = page.get_by_role("slider", name="Step")
    scrub.fill(scrub.get_attribute("max"))
    tours.expect(first.locator(".reached")).to_have_count(6)
    list(tours.tour([page], {name: tours.ARCADE[name] for name in ("Take a fact back", "Fool the guard")}))
    page.goto(f"{server.url}/playground?show=Retraction")
    tours.expect(page.locator(".show")).to_contain_text("2 answers change")
    list(tours.tour([page], {"Leave request": tours.PLAYGROUND["Leave request"]}))
    assert workspace.records.count() == records


def test_the_docker_variant_does_not_start_without_a_password(cli, tmp_path):
    told = json.loads(cli("space", "export", "out", "--docker", "--json"))
    assert any(need.startswith("streamlit==") for need in told["requirements"])
    assert "sdk: docker" in (tmp_path / "out" / "README.md").read_text()
    done = subprocess.run([sys.executable, "app.py"], cwd=tmp_path / "out", capture_output=True, text=True)
    assert done.returncode == 1 and done.stderr.startswith("Set the secret SOLVI_ADMIN_PASSWORD")
