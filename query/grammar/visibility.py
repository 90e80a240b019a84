"""Whether a picture could settle a question at all. A vision model answers one that it can't, all the same."""

from functools import cache

import numpy as np

from framelore.models.skills import Token
from framelore.query.grammar.focus import Focus
from framelore.query.grammar.intents import example_vectors
from framelore.query.grammar.lexicon import word_list
from framelore.query.types.context import QueryContext

NEIGHBOURS = 3
UNSEEN_LEAD = 0.08
"""How much nearer a word must lie to the unseen examples than to the seen. Lower refuses more fair questions."""
SEEN_MANNERS = frozenset(("dress", "weather", "look", "light", "arrange", "decorate", "move", "travel"))


@cache
def visibility_examples() -> tuple[list[str], list[str]]:
    """Words for what a picture can't settle, and for what it can."""
    words = word_list("visibility.toml")["words"]
    return words["unseen"].split(), words["seen"].split()


def can_be_seen(context: QueryContext, focus: Focus) -> bool:
    words = {word.lower() for token in _asked_of_subject(context) for word in (token.lemma, token.text)}
    return _is_seen_sort(context, focus) and words.isdisjoint(visibility_examples()[0])


def _asked_of_subject(context: QueryContext) -> list[Token]:
    """ "Is the man the owner" is about owning, while "is the thief wearing a hat" is about a hat."""
    subject = {word for one in context.plan.subjects if one.labels for word in one.phrase.lower().split()}
    return [token for token in context.parse.tokens if token.text.lower() not in subject]


def _is_seen_sort(context: QueryContext, focus: Focus) -> bool:
    lemmas = {token.lemma.lower() for token in context.parse.tokens}
    if focus.spoken or focus.future or context.plan.language != "en":
        return False
    if any(
        token.text == "for" and context.parse.tokens[token.index - 1].lemma == "work" for token in context.parse.tokens
    ):
        return False
    if focus.sort == "manner":
        return bool(lemmas & SEEN_MANNERS)
    if focus.sort == "measure":
        return context.plan.want == "duration"
    if focus.sort == "place":
        return not lemmas & {"go", "head", "from", "work"}
    if focus.sort == "date":
        return not focus.noun
    return focus.sort not in ("person", "name", "reason") and not (focus.written and focus.sort == "thing")


async def is_abstract(context: QueryContext, focus: Focus) -> bool:
    """A guess from the words' meanings. It can't outweigh a sighting, but it holds back a "no" and a description."""
    unseen, seen = visibility_examples()
    tokens = _asked_of_subject(context)
    models = context.resources.models
    known = {*seen, *await models.labels()}
    words = [token.lemma.lower() for token in tokens if token in focus.terms and token.pos in ("NOUN", "VERB", "ADJ")]
    if not (words := [word for word in words if word not in known]):
        return False
    vectors = await models.embed_sentences(words)
    examples = await example_vectors(models, context.resources.settings.models, [*unseen, *seen], vectors.shape[1])
    unseen_near, seen_near = (
        np.sort(cosines)[:, -NEIGHBOURS:].mean(axis=1) for cosines in np.hsplit(vectors @ examples.T, [len(unseen)])
    )
    return bool((unseen_near - seen_near >= UNSEEN_LEAD).any())
