"""Export the Space, install it as Hugging Face does, and tour every tab with two visitors at once."""

import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

from playwright.sync_api import expect

Action = Callable[[Any, int], object]  # on a show, by visitor 0 or 1
Stop = tuple[str, Action | None, str]  # what it is called, what the visitor does, and what they must see then
PHONE = {"width": 360, "height": 740}
NAMES = ("Quillon", "Zephyra")  # each visitor types their own, and must never see the other's


def button(name: str, sees: str) -> Stop:
    return name, lambda show, _: show.get_by_role("button", name=name, exact=True).first.click(), sees


def switch(name: str, sees: str) -> Stop:
    return name, lambda show, _: show.get_by_role("radio", name=name).click(), sees


def typing(field: str, text: str, press: str, sees: str, name: str = "") -> Stop:
    def act(show: Any, visitor: int) -> None:
        show.locator(f"[name='{field}']").fill(text.format(name=NAMES[visitor]))
        show.get_by_role("button", name=press, exact=True).click()

    return name or press, act, sees


def choosing(field: str, option: str, press: str, sees: str) -> Stop:
    def act(show: Any, _: int) -> None:
        show.locator(f"[name='{field}']").select_option(option)
        show.get_by_role("button", name=press, exact=True).click()

    return press, act, sees


def entering(field: str, text: str, sees: str, name: str = "Enter") -> Stop:
    def act(show: Any, _: int) -> None:
        show.locator(f"[name='{field}']").fill(text)
        show.locator(f"[name='{field}']").press("Enter")

    return name, act, sees


def leave_out(show: Any, visitor: int) -> None:
    show.get_by_role("checkbox", name=NAMES[visitor]).check()
    show.locator("[name=promise]").press("Enter")


def upload(show: Any, visitor: int) -> None:
    rows = (f"{n % 97},{n % 5},{'yes' if n % 97 + n * 7 % 13 > 55 else 'no'}\n" for n in range(600))
    data = f"size,{NAMES[visitor]},approved\n{''.join(rows)}".encode()
    show.locator("[type=file]").set_input_files({"name": "own.csv", "mimeType": "text/csv", "buffer": data})


BUILDS = ("Build", "Start labelling", "Let simulated reviewers finish", "Build a system for new cases")
REPLAY = button("Replay", "the same result")
ARCADE: dict[str, list[Stop]] = {
    "Watch it learn": [
        button("Move this agent to a new map", "That map again"),
        switch("Country roads", "First visit"),
        button("Another world", "World 9"),
    ],
    "Take a fact back": [
        button("Take it back", "went round it by roads that it knew"),
        button("Undo", "With the road restored"),
        button("Another map", "Which road"),
    ],
    "Protection or risk": [button("Another world", "Round 3"), button("Play 3 more rounds", "Round 6")],
    "Fool the guard": [
        button("An honest invoice", "Paid"),
        button("An honest invoice", "Held for a person"),
        typing("email", "<img src=x> {name}: 9 dollars to account 12345678", "Send the e-mail", "You 0 · Guard 2"),
        button("Start again", "You 0 · Guard 0"),
    ],
    "Forge a record": [
        button("Delete", "Caught"),
        button("Start again", "All intact"),
        button("Flip the answer", "hashes do not fit"),
        button("Cover my tracks", "Fooled"),
    ],
    "Break the promise": [
        switch("Gate on", "The gate notices"),
        switch("Confidence alone", "Gate offPromise broken"),
        switch("Gate off", "Gate onPromise kept"),
        ("Slider", lambda show, _: show.get_by_role("slider").fill("0"), "Gate offPromise kept"),
    ],
}
PLAYGROUND: dict[str, list[Stop]] = {
    "Leave request": [typing("value 0", "3", "Run", "Condition 1 asks for a person"), REPLAY],
    "Refunds": [
        typing("amount", "700", "Run", "Condition 1 asks for a person"),
        typing("value 0", "800", "Run", "Candidates", "Build"),
        REPLAY,
    ],
    "Ticket routing": [
        *[button("Something unheard of", "a person decides")] * 3,
        typing("message", "My parcel has not arrived. {name}", "Run", "Nearest labelled"),
        entering("promise", "8", "At most 8 in 100", "Build"),
        REPLAY,
    ],
    "Contract quote": [button("A quote cut short", "only a part of their sentence"), REPLAY],
    "Typed questions": [button("An ordinary question", "so the support desk takes it"), REPLAY],
    "Verified chart": [button("Run", "Dropped"), REPLAY],
    "Retraction": [choosing("wrongly_vip", "C-42", "Run", "1 answer changes"), REPLAY],
}
OWN_FILE: dict[str, list[Stop]] = {
    "Bring your own CSV": [
        button("Use synthetic refunds", "4,000 rows"),
        ("Upload", upload, "600 rows"),
        ("Build", leave_out, "left out on request"),
        button("yes", "You have answered 1"),
        entering("promise", "5", "You have answered 1"),
        button("Retract the list", "6 facts were taken back"),
        button("Remove my data", "How much of it"),
    ]
}
SAMPLES: dict[str, list[Stop]] = {  # of the other ways in
    "Bring your own CSV": [
        switch("A model's predictions", "Use synthetic predictions"),
        button("Use synthetic predictions", "1,200 rows"),
        button("Build", "Answered alone"),
        switch("No labels yet", "Use synthetic tickets"),
        button("Use synthetic tickets", "800 rows"),
        button("Start labelling", "0 of 800 rows"),
        entering("answer", "Parrots", "1 of 800 rows"),
        button("Undo my last answer", "0 of 800 rows"),
        button("Let simulated reviewers finish", "Download the certificate"),
        button("Build a system for new cases", "The report"),
    ]
}


def tour(
    pages: Sequence[Any], tabs: dict[str, list[Stop]], look: Callable[[str], object] = str
) -> Iterator[tuple[str, str, float]]:
    """All visitors press before any is waited for. Gives the tab, the button and the slower one's seconds."""
    for title, stops in tabs.items():
        shows = [page.locator(".show").locator("visible=true") for page in pages]
        for name, act, sees in [("Open", None, ""), *stops]:
            for visitor, (page, show) in enumerate(zip(pages, shows, strict=True)):
                if act:
                    show.evaluate(_STOPWATCH)
                    act(show, visitor)
                else:
                    page.get_by_role("tab", name=title).click()
            seconds = [show.evaluate("show => show.answered") / 1_000 if act else 0.0 for show in shows]
            for visitor, show in enumerate(shows):
                expect(show.locator(".waiting")).to_have_count(0, timeout=90_000)
                expect(show.get_by_role("alert")).to_have_count(0)
                expect(show).to_have_attribute("data-show", title, timeout=90_000)
                expect(show).to_contain_text(sees)
                expect(show).not_to_contain_text(NAMES[1 - visitor])
                assert not (cut := show.evaluate(_CUT_OFF)), f"{title}, {name}: {cut}"
            look(f"{title} {name}")
            yield title, name, max(seconds)


# What sticks out at the side of a show, unless it is in a box that scrolls.
_CUT_OFF = """show => [...show.querySelectorAll("button, a, input, select, textarea, label, p, table, .pill, .score")]
  .filter((each) => each.getBoundingClientRect().right > show.getBoundingClientRect().right + 1)
  .filter((each) => !each.closest(".wide, .scroll")).map((each) => each.outerHTML.slice(0, 100))"""
# Timed in the browser, from the moment the show turns busy until it has drawn the answer.
_STOPWATCH = """show => { show.answered = new Promise((done) => {
  let began;
  const note = (now) => (show.hasAttribute("aria-busy") ? (began ??= now) : done(now - began));
  new MutationObserver(() => note(performance.now())).observe(show, { attributeFilter: ["aria-busy"] });
  setTimeout(() => done(Infinity), 120000);
}) }"""


def tour_space(pages: Sequence[Any], look: Callable[[str], object] = str) -> list[tuple[str, str, float]]:
    times = []
    for section, tabs in (("Arcade", ARCADE), ("Playground", PLAYGROUND), (next(iter(OWN_FILE)), OWN_FILE)):
        for page in pages:
            page.get_by_role("tab", name=section).click()
        times += tour(pages, tabs, look)
    return times


@contextmanager
def running(python: str, folder: Path, scratch: Path, **settings: str) -> Iterator[str]:
    """The address of the exported app. Its temporary files go to `scratch`, and its errors to errors.log there."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    where = {"GRADIO_SERVER_NAME": "127.0.0.1", "GRADIO_SERVER_PORT": port, "PORT": port, "TMPDIR": str(scratch)}
    with (
        (log := scratch / "errors.log").open("w") as errors,
        subprocess.Popen(
            [python, "-u", "app.py"],
            cwd=folder,
            env=os.environ | where | settings,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
        ) as app,
    ):
        try:
            found = next(filter(None, (re.search(r"http://127\S+", line) for line in app.stdout or ())), None)
            assert found, log.read_text()
            yield found[0]
        except Exception as error:
            error.add_note(f"The app's errors:\n{log.read_text()}")
            raise
        finally:
            app.kill()
    assert "Traceback" not in log.read_text(), log.read_text()


@contextmanager
def zero_gpu() -> Iterator[tuple[dict[str, str], list[str]]]:
    """The settings of a ZeroGPU machine with a mock of its device service, and the paths that were posted to that."""
    posted = []

    class Device(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            posted.append(self.path)
            self.send_response_only(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Device) as device:
        threading.Thread(target=device.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{device.server_port}"
        yield {"SPACES_ZERO_GPU": "true", "SPACES_ZERO_DEVICE_API_URL": address}, posted
        device.shutdown()


def setting(folder: Path, name: str) -> str:
    """From the front matter of the Space's README."""
    return re.findall(rf'(?m)^{name}: "(.*)"$', (folder / "README.md").read_text(encoding="utf-8"))[0]


def install(base: str, folder: Path, environment: Path) -> str:
    """With the command of ZeroGPU's build logs of November 2026. Returns the new environment's Python."""
    wanted = setting(folder, "python_version").rpartition(".")[0]
    if not (found := subprocess.check_output([base, "-V"], text=True).strip()).startswith(f"Python {wanted}."):
        sys.exit(f"The Space runs on Python {wanted}, and {base} is {found}. Name another with --python.")
    subprocess.run([base, "-m", "venv", environment], check=True)
    gradio, python = f"gradio[oauth,mcp]=={setting(folder, 'sdk_version')}", str(environment / "bin" / "python")
    added = ["torch<=2.13.0", gradio, "uvicorn>=0.14.0", "websockets>=10.4", "spaces==0.51.3"]
    pip = [python, "-m", "pip", "install", "--quiet", "--no-compile", "--no-cache-dir"]
    subprocess.run([*pip, "-r", folder / "requirements.txt", *added], check=True)
    print(f"Installed on {found}, beside {' '.join(added)}")
    return python


def main() -> None:
    from benchmarks.common import chromium, options, table

    parser = options(__doc__, data=False)
    parser.add_argument("--python", default="python3.12", help="the Python that the Space's README names")
    parser.add_argument("--environment", type=Path, help="where to install and keep it; about 6 GB, with PyTorch")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, zero_gpu() as (machine, posted):
        folder = Path(scratch, "space")
        subprocess.run([sys.executable, "-m", "solvi_workbench", "space", "export", folder], check=True)
        python = install(given.python, folder, (given.environment or Path(scratch, "venv")).resolve())
        with running(python, folder, Path(scratch), **machine) as address, chromium() as first:
            assert posted == ["/startup-report"], "ZeroGPU would stop the app: it has declared no GPU function."
            pages = [first, first.context.browser.new_page(viewport=PHONE, color_scheme="dark")]
            for page in pages:
                page.goto(address)
            started = time.monotonic()
            list(tour(pages, {"Break the promise": []}))  # waits for the shared builds
            print(f"The shared systems were ready after {time.monotonic() - started:.0f} s\n")
            times = [row for row in [*tour_space(pages), *tour(pages, SAMPLES)] if row[1] != "Open"]
    table(["Tab", "Button", "Seconds, the slower of two visitors"], [(*row[:2], f"{row[2]:.2f}") for row in times])
    slowest = max(seconds for _, name, seconds in times if name not in BUILDS)
    print(f"The slowest button, builds apart: {slowest:.2f} s. Load on the machine: {os.getloadavg()[0]:.1f}")
    sys.exit(slowest > 2)


if __name__ == "__main__":
    main()
