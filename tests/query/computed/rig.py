"""A scripted memory that is asked with no real model. What is not computed finds nothing."""

from framelore.models.skills import Reply, Span
from tests.daemon.page.rig import parse
from tests.query.street import asking
from tests.scripted import ScriptedWorkers, word_vectors

UNKNOWN = "unknown"


def workers():
    return ScriptedWorkers(
        parse=lambda texts: [parse(text) for text in texts],
        embed_phrases=word_vectors,
        logit_scale=lambda: 14.0,
        rerank=lambda _, passages: [0.0] * len(passages),
        read=lambda _, passages: [Span("", 0, 0, -20)] * len(passages),
        reason=lambda *_: Reply("unanswerable", 0.5),
    )


def computing(folder, *records, **settings):
    return asking(folder, workers(), *records, **settings)


async def check(ask, *cases, **fields):
    """Each is a question, its value or UNKNOWN, and words of its answer."""
    wrong = []
    for question, value, words in cases:
        answer = await ask(question, **fields)
        told = answer.value if answer.status == "answered" else answer.status
        if told != value or isinstance(told, bool) != isinstance(value, bool) or words not in answer.answer:
            wrong.append(f"{question} -> {told}: {answer.answer}")
    assert not wrong, "\n".join(wrong)
