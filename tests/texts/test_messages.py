"""What is set aside of a message, and what must stay."""

import pytest
from hypothesis import given, settings, strategies as st

from solvi_engine.tables.messages import MOST_CHARACTERS, own_words

NEW, OLD = "My new card has not arrived yet.", "Your refund is on its way."
WROTE = "On Mon, 4 Jan 2027 at 09:12, Bo <bo@example.com> wrote:"
HEAD = "From: Bo <bo@example.com>\nSent: Monday, January 4, 2027 9:12 AM\nTo: Ann\nSubject: Refund"


@pytest.mark.parametrize(
    "message",
    [
        f"{NEW}\n\n{WROTE}\n> {OLD}",
        f"{NEW}\r\n\r\n{WROTE}\r\n>\r\n> {OLD}\r\n>> Older",
        f"{WROTE}\n> {OLD}\n\n{NEW}",
        f"{NEW}\n\nBest regards,\nAnn Lee\nExample Ltd\n\n-----Original Message-----\n{HEAD}\n\n{OLD}",
        f"{NEW}\n\nSent from my iPhone\n________________________________\n{HEAD}\n\n{OLD}",
        f"{NEW}\n\n{HEAD}\n\n{OLD}",
        f"{NEW}\n-- \nAnn Lee, who has a very long job title indeed",
        f"{NEW}\n\nMit freundlichen Grüßen\nAnn\n\nAm 04.01.2027 um 09:12 schrieb Bo:\n> {OLD}",
        f"{NEW}\n\nBo <bo@example.com> 于2027年1月4日 写道：\n> {OLD}",
        f"<html><style>p {{}}</style><p>{NEW}</p><script>x()</script></html>",
        f"<div>On Monday, Bo wrote:</div><blockquote>{OLD}<br>Bo</blockquote><div>{NEW}</div>",
        f"{WROTE}\n> {NEW}",
        f"---------- Forwarded message ---------\n{HEAD}\n\n{NEW}\n\n{WROTE}\n> {OLD}",
    ],
)
def test_only_the_message_itself_is_read(message):
    assert own_words(message) == NEW


@pytest.mark.parametrize(
    "text",
    [
        "Hi,\nThanks, but my card has still not arrived.\nAnn",
        "Hello\nThanks,\nbut where is the card that you promised me?",
        "It fails, and the screen says:\n> Card declined\n> Try again\n> Code 51",
        "ACME Corporation, internal memo\nFrom: Sales\nTo: All\nDate: 4 January\nSubject: Prices\n\nThey rise in May.",
        "From: ACME Ltd\nTo: Ann Lee\nTotal 12.00",
        "I need:\n- a card\n- a PIN",
        "Is 3 < 4 and 5 > 2? Write to <ann@example.com>.",
        f"> {NEW}",
        "Best regards",
    ],
)
def test_what_only_looks_like_a_quote_or_a_signature_stays(text):
    assert own_words(text) == text


@pytest.mark.parametrize(
    "message",
    [
        f"Could somebody please look into this one?\n\nBegin forwarded message:\n\n{HEAD}\n\n{NEW}",
        f"Begin forwarded message:\n{HEAD}\n{NEW}",
        f"FYI\n\n-----Original Message-----\n{HEAD}\n\n{NEW}",
        f"From: ann@example.com\nSubject: FW: card\n\nCould somebody please look into this one?\n\n{HEAD}\n\n{NEW}",
        f"Please see what I have attached.\n\n{HEAD}\n\n{OLD}\n=== Attachment: letter.pdf ===\n{NEW}",
    ],
)
def test_what_is_forwarded_or_attached_is_read(message):
    assert NEW in own_words(message) and OLD not in own_words(message) and "example.com" not in own_words(message)


def test_of_a_text_beyond_the_limit_both_ends_are_read():
    read = own_words("start " + "2027/1/1 <@ " * 50_000 + "\nend")
    assert len(read) == MOST_CHARACTERS and read.startswith("start") and read.endswith("end")


def test_a_thread_of_very_many_lines_is_set_aside_and_a_long_letter_is_not():
    assert own_words(f"{NEW}\n{WROTE}\n" + f"> {OLD}\n" * 20_000) == NEW
    assert own_words("<div>" * 500 + f"{NEW}</div>") == NEW
    letter = "\n".join(f"To: {number}" for number in range(1_500))
    assert own_words(f"{letter}\nBest regards,\nAnn") == letter


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([NEW, WROTE, HEAD, f"> {OLD}", ">", "", "--", "Thanks,", "Begin forwarded message:"])))
def test_no_message_becomes_empty(lines):
    assert bool(own_words(text := "\n".join(lines))) == bool(text.strip())
