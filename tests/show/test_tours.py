import json
import runpy
import sys
import time
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import forking
import httpx
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

tours = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "space.py")))
CALM = {"reduced_motion": "reduce"}  # animations only cost time here


def test_the_requirements_leave_room_for_what_hugging_face_adds(cli, tmp_path):
    """Its builder installs gradio[oauth,mcp] in the same command. `benchmarks.space` does so for real."""
    told = json.loads(cli("space", "export", "out", "--json"))
    assert "not empty" in cli("space", "export", "out", status=2)
    assert tours.setting(tmp_path / "out", "sdk_version") == metadata.version("gradio")
    assert tours.setting(tmp_path / "out", "python_version") == "3.12.12"  # ZeroGPU has only this and 3.10.13
    ours = {canonicalize_name(need.name): need.specifier for need in map(Requirement, told["requirements"])}
    assert metadata.version("gradio") in ours["gradio"] and not {"mcp", "streamlit"} & ours.keys()
    caps = [
        (name, cap)
        for need in map(Requirement, metadata.requires("gradio"))
        if (name := canonicalize_name(need.name)) in ours
        for cap in need.specifier
        if cap.operator[0] in "<~="
    ]
    assert "pydantic" in dict(caps)
    for name, cap in caps:
        assert all(bound.operator == ">=" and bound.version in cap for bound in ours[name]), name


def test_a_visitor_with_a_phone_tours_the_exported_space(cli, visit, tmp_path):
    cli("space", "export", "out")
    for missing in ("mcp", "streamlit", "psycopg", "psycopg_pool", "prometheus_client"):  # or, there, another version
        (tmp_path / "out" / f"{missing}.py").write_text("raise ImportError")
    (tmp_path / "out" / "spaces.py").write_text("def GPU(function): open('declared', 'w').close()")
    with tours.running(sys.executable, tmp_path / "out", tmp_path, SPACES_ZERO_GPU="true") as address:
        assert (tmp_path / "out" / "declared").exists()
        page = visit(address, **CALM)
        page.set_viewport_size(tours.PHONE)
        assert len({tab for tab, _, _ in tours.tour_space([page])}) == 14
        assert httpx.post(f"{address}/gradio_api/queue/join", content=b"0" * 4_000_001).status_code == 413
        other = visit(address, **CALM)
        list(tours.tour([other], {"Watch it learn": []}))
        tours.expect(other.locator(".show").locator("visible=true")).to_contain_text("World 7")
        assert len(list(tmp_path.glob("solvi-visit-*"))) == 2
        page.close()
        other.close()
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
    list(tours.tour([page], {"Fool the guard": tours.ARCADE["Fool the guard"][:1]}))
    page.set_viewport_size(tours.PHONE)
    page.goto(f"{server.url}/playground?show=Retraction")
    tours.expect(page.locator(".show")).to_contain_text("2 answers change")
    header, title = page.get_by_test_id("stHeader"), page.locator(".sv h1").bounding_box()
    tours.expect(header).not_to_have_css("background-color", "rgba(0, 0, 0, 0)")  # the page passes under the logo
    assert title["y"] >= header.bounding_box()["height"]
    list(tours.tour([page], {"Leave request": tours.PLAYGROUND["Leave request"]}))
    page.locator("[name=balance]").locator("visible=true").fill("3")
    tours.expect(page.get_by_text("the same result").locator("visible=true")).to_have_count(0)
    tours.expect(page.get_by_text("from before your changes").locator("visible=true")).to_have_count(1)
    assert workspace.records.count() == records


def test_the_docker_variant_does_not_start_without_a_password(cli, tmp_path):
    told = json.loads(cli("space", "export", "out", "--docker", "--json"))
    assert any(need.startswith("streamlit==") for need in told["requirements"])
    assert "sdk: docker" in (tmp_path / "out" / "README.md").read_text()
    done = forking.run_python("app.py", cwd=tmp_path / "out")
    assert done.returncode == 1 and done.stderr.startswith("Set the secret SOLVI_ADMIN_PASSWORD")
