"""Notices that a server has dropped the start of a prompt, as Ollama does beyond its context without a word.

Such a server reports the same number of tokens however long the prompt is. So where the count looks like a context's
size, or is too small for the text, the prompt is sent again a little longer, and the count must change.
"""

from solvi_engine.slow.completions import Completion
from solvi_engine.slow.habits import Request

_MOST_BYTES_A_TOKEN = 6  # Prose has 4 to 5, and data fewer.
# Ollama keeps its whole context, or one token less; or half of it, and two or three tokens of the start.
_OFFSETS = (0, -1, 2, 3)


def may_be_cut(request: Request, completion: Completion) -> bool:
    read, size = completion.counted()[0] or 0, sum(len(str(each["content"]).encode()) for each in request["messages"])
    # Only Ollama is known to do it, and there the second look is free.
    least, steps = (250, (256, 500)) if completion.system_fingerprint == "fp_ollama" else (1_023, (1_024,))
    is_round = any((read - offset) % step == 0 for step in steps for offset in _OFFSETS)
    return least <= read < size and (is_round or size > _MOST_BYTES_A_TOKEN * read)


def lengthened(request: Request) -> Request:
    """The words go at the end, so that the server can reuse its work on the rest."""
    *earlier, last = request["messages"]
    longer = last | {"content": f"{last['content']}\n\nReply with one word, and with nothing else."}
    return request | {"messages": [*earlier, longer], "max_tokens": 1}
