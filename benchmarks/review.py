"""From a key press to the next item on screen, in Chromium, with 100,000 cases waiting."""

import tempfile
from statistics import median, quantiles

import solvi_engine as sv
from benchmarks.common import chromium, options, served, table

# From the key's own time stamp to the first frame after the item has changed.
WATCH = """() => {
  window.delays = [];
  const work = document.querySelector("[data-ref=work]");
  new MutationObserver(() => {
    const pressed = window.lastKey;
    if (work.dataset.item) requestAnimationFrame(() => setTimeout(() => delays.push(performance.now() - pressed)));
  }).observe(work, { attributeFilter: ["data-item"] });
}"""
LAST_KEY = "addEventListener('keydown', (event) => (window.lastKey = event.timeStamp), true)"


def main() -> None:
    parser = options(__doc__, data=False)
    parser.add_argument("--waiting", type=int, default=100_000)
    parser.add_argument("--keys", type=int, default=200)
    given = parser.parse_args()
    catalog = sv.Catalog()
    catalog.rule("route")(lambda text: None)
    question = sv.Question("route", "What now?", sv.Answer.choice(["pay", "refuse"]))
    with tempfile.TemporaryDirectory() as folder, sv.Workspace(folder) as workspace:
        system = sv.System(catalog, [question], storage=workspace)
        system.ask_many({"text": f"Synthetic claim number {number}"} for number in range(given.waiting))
        with served(folder) as address, chromium() as page:
            page.add_init_script(LAST_KEY)
            page.goto(f"{address}/review")
            page.locator("[data-ref=work]").wait_for()
            page.wait_for_timeout(1_000)
            page.evaluate(WATCH)
            for _ in range(given.keys):
                page.keyboard.press("1")
                page.wait_for_timeout(100)
            page.get_by_text("All saved").wait_for()
            delays = page.evaluate("delays")
        saved = given.waiting - workspace.reviews.backlog().waiting
    row = [f"{given.waiting:,}", given.keys, saved, f"{median(delays):.1f} ms", f"{quantiles(delays, n=20)[-1]:.1f} ms"]
    table(["Waiting", "Keys, 100 ms apart", "Saved", "Key to next item, median", "p95"], [row])


if __name__ == "__main__":
    main()
