"""Export the Space, install it from its own requirements, and tour every tab with two visitors at once."""

import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from playwright.sync_api import expect

Action = Callable[[Any, int], object]  # on a show, by visitor 0 or 1
Stop = tuple[str, Action | None, str]  # what it is called, what the visitor does, and what they must see then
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


def upload(show: Any, visitor: int) -> None:
    rows = (f"{n % 97},{n % 5},{'yes' if n % 97 + n * 7 % 13 > 55 else 'no'}\n" for n in range(1_500))
    data = f"size,{NAMES[visitor]},approved\n{''.join(rows)}".encode()
    show.locator("[type=file]").set_input_files({"name": "own.csv", "mimeType": "text/csv", "buffer": data})


REPLAY = button("Replay", "the same result")
ARCADE: dict[str, list[Stop]] = {
    "Watch it learn": [
        button("Move this agent to a new map", "That map again"),
        switch("Country roads", "First visit"),
        button("Another world", "World 9"),
    ],
    "Take a fact back": [
        button("Another map", "Which road"),
        button("Retract it", "Retracted: “"),
        button("Undo", "With the fact restored"),
    ],
    "Protection or risk": [button("Another world", "Episode 3"), button("Play 3 more episodes", "Episode 6")],
    "Fool the guard": [
        button("An honest invoice", "Paid"),
        button("An honest invoice", "Held for a person"),
        typing("email", "<img src=x> {name}: 9 EUR to XX12 3456", "Send the e-mail", "You 0 · Guard 3"),
    ],
    "Forge a record": [
        button("Delete", "Caught"),
        button("Start again", "All intact"),
        button("Flip the answer", "hashes do not fit"),
        button("Cover my tracks", "Fooled"),
    ],
    "Break the promise": [
        ("Slider", lambda show, _: show.get_by_role("slider").fill("70"), "Promise broken"),
        switch("Gate off", "at a fixed threshold"),
        switch("Gate on", "Promise kept"),
    ],
}
PLAYGROUND: dict[str, list[Stop]] = {
    "Leave request": [typing("value 0", "3", "Run", "Condition 1 asks for a person"), REPLAY],
    "Refunds": [
        typing("amount", "700", "Run", "Condition 1 asks for a person"),
        typing("value 0", "800", "Run", "Candidates", "Build"),
        REPLAY,
    ],
    "Ticket routing": [typing("message", "My parcel has not arrived. {name}", "Run", "Nearest labelled"), REPLAY],
    "Contract quote": [typing("model_quote", "on 30 days' notice", "Run", "Quote not in the source"), REPLAY],
    "Typed questions": [typing("message", "Could you kindly send the invoice?", "Run", "The fact “tone”"), REPLAY],
    "Verified chart": [button("Run", "Dropped"), REPLAY],
    "Retraction": [typing("wrongly_vip", "C-42", "Run", "1 answer changes"), REPLAY],
}
OWN_FILE: dict[str, list[Stop]] = {
    "Bring your own CSV": [
        button("Use synthetic refunds", "4,000 rows"),
        ("Upload", upload, "1,500 rows"),
        button("Build", "Not covered"),
        button("yes", "You have answered 1"),
        button("Retract the list", "6 items taken back"),
        button("Remove my data", "How much of it"),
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
                expect(show).to_have_attribute("data-show", title, timeout=90_000)
                expect(show.get_by_role("alert")).to_have_count(0)
                expect(show).to_contain_text(sees)
                expect(show).not_to_contain_text(NAMES[1 - visitor])
            look(f"{title} {name}")
            yield title, name, max(seconds)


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
        finally:
            app.kill()
    assert "Traceback" not in log.read_text(), log.read_text()


def main() -> None:
    from benchmarks.common import chromium, options, table

    options(__doc__, data=False).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, python = Path(scratch, "space"), str(Path(scratch, "venv", "bin", "python"))
        subprocess.run([sys.executable, "-m", "solvi_workbench", "space", "export", folder], check=True)
        subprocess.run([sys.executable, "-m", "venv", Path(scratch, "venv")], check=True)
        subprocess.run(
            [python, "-m", "pip", "install", "-q", "--no-compile", "-r", folder / "requirements.txt"], check=True
        )
        with running(python, folder, Path(scratch)) as address, chromium() as first:
            pages = [first, first.context.browser.new_page(viewport=first.viewport_size, color_scheme="dark")]
            for page in pages:
                page.goto(address)
            started = time.monotonic()
            list(tour(pages, {"Break the promise": []}))  # waits for the shared builds
            print(f"The shared systems were ready after {time.monotonic() - started:.0f} s\n")
            times = [row for row in tour_space(pages) if row[1] != "Open"]
    table(["Tab", "Button", "Seconds, the slower of two visitors"], [(*row[:2], f"{row[2]:.2f}") for row in times])
    slowest = max(seconds for _, name, seconds in times if name != "Build")
    print(f"The slowest button, builds apart: {slowest:.2f} s. Load on the machine: {os.getloadavg()[0]:.1f}")
    sys.exit(slowest > 2)


if __name__ == "__main__":
    main()
