"""Texts as they come: in five languages, under quoted threads, and long.

python -m benchmarks.texts --data FOLDER [languages | english | threads | long]
"""

import html
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import solvi_engine as sv
from benchmarks.common import options, shares, table, tally
from benchmarks.topics import pairs_of, remember_embeddings
from solvi_engine.heads.languages import Languages
from solvi_engine.heads.references import References
from solvi_engine.progress import no_progress

LANGUAGES = ("en", "de", "tr", "zh", "ar")
FOLDS = 8  # Each sentence is held out once, in every language.
SIGNATURE = "Best regards,\nAnn Lee\nAccounts, Example Ltd\n+44 20 7946 0000"


def _quoted(text: str) -> str:
    return "\n".join(f"> {line}" for line in text.splitlines())


# Synthetic wrappings of a real request. `old` is a thread of other requests, with other answers.
WRAPPINGS: dict[str, Callable[[str, str], str]] = {
    "The request alone": lambda new, old: new,
    "Reply above `>` lines": lambda new, old: (
        f"{new}\n\n{SIGNATURE}\n\nOn Mon, 4 Jan 2027 at 09:12, Bo <bo@example.com> wrote:\n{_quoted(old)}"
    ),
    "Reply below `>` lines": lambda new, old: f"Am 04.01.2027 um 09:12 schrieb Bo:\n{_quoted(old)}\n\n{new}",
    "Outlook reply": lambda new, old: (
        f"{new}\n\nSent from my phone\n\n-----Original Message-----\nFrom: Bo <bo@example.com>\n"
        f"Sent: Monday, January 4, 2027 9:12 AM\nTo: Ann\nSubject: RE: my account\n\n{old}"
    ),
    "HTML reply": lambda new, old: (
        f"<html><style>p {{margin: 0}}</style><div>{html.escape(new)}</div><div>On Mon, 4 Jan 2027, Bo wrote:<br></div>"
        f"<blockquote>{html.escape(old).replace(chr(10), '<br>')}</blockquote></html>"
    ),
    "Nothing but a forward": lambda new, old: (
        "---------- Forwarded message ---------\nFrom: Bo <bo@example.com>\nDate: Mon, 4 Jan 2027 at 09:12\n"
        f"Subject: my account\nTo: Ann <ann@example.com>\n\n{new}"
    ),
}


def first_right(decisions: Sequence[sv.Decision], labels: Sequence[Any]) -> float:
    firsts = (next(iter(decision.verdicts.values())).candidates[:1] for decision in decisions)
    return float(np.mean([bool(first) and first[0][0] == label for first, label in zip(firsts, labels, strict=True)]))


def languages(data: Path, encoder_name: str) -> None:
    frame = sv.read_table(data / "xsid" / "xsid.csv", kinds={"sentence": "id", "text": "text"})
    sentences = random.Random(0).sample(sorted(set(frame.sentence)), frame.sentence.nunique())
    setups = {
        "All five": (LANGUAGES, encoder_name),
        "All five, without `group`": (LANGUAGES, encoder_name),
        "English": (["en"], encoder_name),
        "English, with the English encoder": (["en"], "english"),
    }
    rows = []
    for title, (built_on, encoder) in setups.items():
        tallies: dict[str, list[Any]] = {language: [] for language in LANGUAGES}
        firsts: dict[str, list[float]] = {language: [] for language in LANGUAGES}
        for seed in range(FOLDS):
            held = frame.sentence.isin(sentences[seed::FOLDS])
            examples = frame[~held & frame.language.isin(built_on)].drop(columns="language")
            if "without" in title:  # Translations of one sentence then count as separate examples.
                examples = examples.drop(columns="sentence")
            group = "sentence" if "sentence" in examples else None
            system = sv.build("intent", examples, max_error=0.05, group=group, encoder=encoder, seed=seed)
            for language, cases in frame[held].groupby("language"):
                decisions = [system.preview({"text": text}) for text in cases.text]
                tallies[str(language)].append(tally(decisions, list(cases.intent)))
                firsts[str(language)].append(first_right(decisions, list(cases.intent)))
        rows.append([title, "alone / wrong", *(shares(*tallies[language]) for language in LANGUAGES)])
        rows.append(["", "right answer first", *(f"{np.mean(firsts[language]):.1%}" for language in LANGUAGES)])
    table(["Built on", "", *LANGUAGES], rows)


def english(data: Path) -> None:
    """How many English test requests are taken for another language, which is the most that the check can cost."""
    rows = []
    for name, size in ((name, size) for name in ("banking77", "clinc150") for size in (300, 7_000)):
        train, test = ([[text] for text, _ in pairs_of(data / name / f"{part}.csv")] for part in ("train", "test"))
        train = random.Random(0).sample(train, size)
        references = replace(References.fit(train, np.ones(1), None, no_progress), languages=Languages.of(train))
        start = time.process_time()
        share = np.mean([bool(references.other_languages([row])[0]) for row in test])
        rows.append([name, f"{size:,}", f"{share:.2%}", f"{(time.process_time() - start) / len(test) * 1e3:.2f}"])
    table(["Data", "Examples", "Taken for another language", "Milliseconds a text"], rows)


def threads(data: Path) -> None:
    """Built on plain requests, and asked the same 1,000 test requests in each wrapping."""
    train, test = (pairs_of(data / "banking77" / f"{part}.csv") for part in ("train", "test"))
    draw, system = random.Random(0), sv.build("intent", train, max_error=0.05)
    test = draw.sample(test, 1_000)
    olds = ["\n".join(text.strip() for text, _ in draw.sample(train, 3)) for _ in test]
    labels, rows = [label for _, label in test], []
    for title, wrap in WRAPPINGS.items():
        decisions = [system.preview({"text": wrap(new.strip(), old)}) for (new, _), old in zip(test, olds, strict=True)]
        rows.append([title, f"{first_right(decisions, labels):.1%}", shares(tally(decisions, labels))])
    table(["Message", "Right answer first", "Alone / wrong"], rows)


def long(data: Path) -> None:
    """A request in the middle of 6,500 characters, after a long opening that is the same for all."""
    train, test = (pairs_of(data / "banking77" / f"{part}.csv") for part in ("train", "test"))
    draw = random.Random(0)
    intents = draw.sample(sorted({label for _, label in train}), 10)
    words = " ".join(text for text, _ in draw.sample(pairs_of(data / "clinc150" / "train.csv"), 300))
    opening, ending = words[:4_000], words[-2_500:]
    examples, cases = (
        [(f"{opening}\n{text}\n{ending}", label) for text, label in draw.sample(own, size)]
        for own, size in zip(([p for p in part if p[1] in intents] for part in (train, test)), (300, 100), strict=True)
    )
    system = sv.build("intent", examples, max_error=0.05)
    decisions = system.ask_many([{"text": text} for text, _ in cases])
    print(f"Right answer first, of 10: {first_right(decisions, [label for _, label in cases]):.1%}")


if __name__ == "__main__":
    PARTS: dict[str, Callable[[Path], None]] = {
        "languages": lambda data: languages(data, given.encoder),
        "english": english,
        "threads": threads,
        "long": long,
    }
    parser = options(__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default, all")
    parser.add_argument("--encoder", default="multilingual", help="for the languages")
    given = parser.parse_args()
    remember_embeddings()
    if "languages" in (chosen := given.parts or PARTS):
        remember_embeddings(given.encoder)
    for part in chosen:
        PARTS[part](given.data)
