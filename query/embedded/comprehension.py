"""Reading comprehension by the reasoner. Its reply only repeats the speaker's words or picks an option, so a prompt
injection in a recording can put nothing of its own into an answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase

from rapidfuzz import fuzz

from framelore.memory.types.text import stem, words_of
from framelore.query.tools.passages import Passage
from framelore.query.types.context import QueryContext

# These are the wordings that Flan-T5 was trained on.
SPAN_PROMPT = 'Read this and answer the question. If the question is unanswerable, say "unanswerable".\n\n{}\n\n{}'
TRUTH_PROMPT = "{}\n\n{}\nOPTIONS:\n- yes\n- no\n- it is impossible to say"
OPTION_PROMPT = "Read the article and answer the question.\n\n{}\n\nQuestion: {}\nOptions:\n{}\nAnswer:"
NO_ANSWER = "unanswerable"
SPAN_TOKENS = 32
AS_SPOKEN = {"he": "i", "she": "i", "his": "my", "her": "my", "him": "me", "himself": "myself", "herself": "myself"}
JOINING_WORDS = ("a", "an", "the", "and", "to", "of", "in", "on", "it", "is", "was", "i", "my", "me", "they", "because")
"""A reply may add these to the passage's words."""
SURE_OF_TRUTH = 0.6
SURE_OF_OPTION = 0.6


@dataclass(frozen=True)
class Pointer:
    text: str
    """Empty where the passage holds no answer."""
    indexes: range
    """The words of the passage that it rests on."""
    chance: float
    """Of each of its words, on average."""


async def point_at_answer(context: QueryContext, passage: Passage) -> Pointer:
    reply = await context.models.reason(SPAN_PROMPT.format(passage.text, _asked(context)), SPAN_TOKENS)
    context.report("listen", f"The reasoner replied “{reply.text}”, with a chance of {reply.chance:.2f}.")
    if reply.text.lower() == NO_ANSWER:
        return Pointer("", range(0), reply.chance)
    words = [AS_SPOKEN.get(word, word) for word in words_of(reply.text.lower())]
    found = fuzz.partial_ratio_alignment(" ".join(words), passage.text.lower())
    if not (words and found and {*map(stem, words)} <= {*map(stem, (*words_of(passage.text), *JOINING_WORDS))}):
        return Pointer("", range(0), 0)
    return Pointer(reply.text, passage.locate(found.dest_start, found.dest_end), reply.chance ** (1 / len(words)))


async def judge_truth(context: QueryContext, passage: Passage) -> bool | None:
    """None where the passage does not settle the question."""
    reply = await context.models.reason(TRUTH_PROMPT.format(passage.text, _asked(context)), SPAN_TOKENS)
    context.report("listen", f"The reasoner replied “{reply.text}”, with a chance of {reply.chance:.2f}.")
    return {"yes": True, "no": False}.get(reply.text.lower()) if reply.chance >= SURE_OF_TRUTH else None


async def pick_option(context: QueryContext, passage: Passage, options: Sequence[str]) -> int | None:
    letters = ascii_uppercase[: len(options)]
    listed = "\n".join(f"{letter}. {option}" for letter, option in zip(letters, options, strict=False))
    reply = await context.models.reason(OPTION_PROMPT.format(passage.text, _asked(context), listed), 3)
    context.report("listen", f"The reasoner picked “{reply.text}”, with a chance of {reply.chance:.2f}.")
    letter = reply.text.strip("(). ")
    return letters.index(letter) if letter in list(letters) and reply.chance >= SURE_OF_OPTION else None


def _asked(context: QueryContext) -> str:
    return context.query.text.rstrip(" ?.!") + "?"
