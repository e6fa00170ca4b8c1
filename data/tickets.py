"""Synthetic support tickets of an invented online shop. A ticket follows from its number alone."""

import json
import random
from functools import cache
from importlib.resources import files

import pandas as pd

_PHRASES = json.loads((files(__package__) / "ticket_phrases.json").read_bytes())
TOPICS: dict[str, list[str]] = _PHRASES["known"]
NEW_TOPICS: dict[str, list[str]] = _PHRASES["new"]
ALIKE_TOPICS: dict[str, list[str]] = _PHRASES["alike"]  # new too, but often worded like a known one
_SLOTS = {
    "thing": ["lamp", "kettle", "desk", "bookshelf", "backpack", "monitor", "chair", "blender", "mirror", "tent"],
    "when": ["yesterday", "on Monday", "last week", "this morning", "on Friday", "two days ago"],
    "days": ["three", "five", "8", "ten", "12", "twenty"],
}
_OPENERS = [
    "",
    "",
    "",
    "Hello, ",
    "Hi, ",
    "Good morning, ",
    "Quick question: ",
    "Sorry to bother you, but ",
    "Hi team, ",
]
_CLOSERS = [
    "",
    "",
    ".",
    ".",
    "?",
    ". Please help.",
    ". Thanks!",
    ". What should I do?",
    ". This is urgent.",
    ". Can you check?",
]
_VAGUE = [
    "something is wrong with my order",
    "I need help with the {thing}",
    "I am not happy with what happened {when}",
    "nobody has replied about the {thing}",
]
NEW_FROM = 500_000  # tickets from this number on are about a new topic four times in ten


def ticket(number: int, new: dict[str, list[str]] = NEW_TOPICS) -> tuple[dict[str, str], str]:
    """A case and its true topic."""
    draw = random.Random(number)
    topics = new if number >= NEW_FROM and draw.random() < 0.4 else TOPICS
    topic = draw.choice(list(topics))
    said, luck = [draw.choice(topics[topic])], draw.random()
    if luck < 0.06:
        said = [draw.choice(_VAGUE)]
    elif luck < 0.16:  # two topics in one message
        said.insert(draw.randrange(2), draw.choice(draw.choice(list(TOPICS.values()))))
    text = draw.choice(_OPENERS) + ", and ".join(said) + draw.choice(_CLOSERS)
    text = text.format(**{slot: draw.choice(words) for slot, words in _SLOTS.items()})
    return {"ticket_id": f"T-{number:06}", "message": text[0].upper() + text[1:]}, topic


def true_topic(ticket_id: str) -> str:
    return ticket(int(ticket_id.removeprefix("T-")))[1]


def examples(count: int = 1_500, first: int = 1) -> pd.DataFrame:
    return pd.DataFrame([case | {"topic": topic} for case, topic in map(ticket, range(first, first + count))])


@cache
def sample_file() -> bytes:
    return examples().to_csv(index=False).encode()
