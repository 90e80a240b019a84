"""The language of exact search: words, "phrases", prefix*, AND, OR, NOT and brackets."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pyparsing as pp

from framelore.config.errors import InputError
from framelore.config.pasted import as_typed
from framelore.memory.types.terms import stem, words

MAX_CHARACTERS = 1000
MAX_BRACKETS = 20
_HELP = 'Use words, "phrases", AND, OR, NOT and brackets, as in: (strike OR "walk out") NOT hunger'


@dataclass(frozen=True)
class Phrase:
    words: tuple[str, ...]
    """Folded."""
    prefix: bool = False
    """The last word may go on."""


@dataclass(frozen=True)
class AnyOf:
    choices: tuple["Expression", ...]


@dataclass(frozen=True)
class AllOf:
    wanted: tuple["Expression", ...]
    unwanted: tuple["Expression", ...]


Expression = Phrase | AnyOf | AllOf


def parse_expression(text: str) -> Expression:
    text = as_typed(text)
    if len(text) > MAX_CHARACTERS or text.count("(") > MAX_BRACKETS:
        raise InputError(f"A search has at most {MAX_CHARACTERS} characters and {MAX_BRACKETS} brackets.")
    if text.count('"') % 2:
        raise InputError(f"The search has a quotation mark that is not closed. {_HELP}")
    try:
        return _grammar().parse_string(text, parse_all=True)[0]
    except pp.ParseBaseException as error:
        place = f"at {text[error.loc :][:20]!r}" if text[error.loc :].strip() else "at its end"
        raise InputError(f"The search can't be read {place}. {_HELP}") from None


def term_prefilter(expression: Expression) -> Callable[[str], bool]:
    """A test that at least one stored term of each mention passes, so that only the records near those need be read."""
    stems, prefixes = set(), set()
    for phrase in _phrases(expression):
        # The longest word is likely the rarest.
        if whole := phrase.words[:-1] if phrase.prefix else phrase.words:
            stems.add(stem(max(whole, key=len)))
        else:
            prefixes.add(phrase.words[0])

    def may_begin(prefix: str, term: str) -> bool:
        # A stem is the start of its word, except perhaps for its last two letters.
        return term.startswith(prefix) or prefix.startswith(term[:-2] or term[0])

    return lambda term: term in stems or any(may_begin(prefix, term) for prefix in prefixes)


def _phrases(expression: Expression) -> Iterator[Phrase]:
    if isinstance(expression, Phrase):
        yield expression
        return
    for part in expression.choices if isinstance(expression, AnyOf) else expression.wanted + expression.unwanted:
        yield from _phrases(part)


def _grammar() -> pp.ParserElement:
    both, either, without = (pp.Regex(rf'{name}(?![^\s()"])') for name in ("AND", "OR", "NOT"))
    expression = pp.Forward()
    phrase = pp.QuotedString('"', multiline=True, convert_whitespace_escapes=False) | (
        ~(both | either | without) + pp.Regex(r'[^\s()"]+')
    )
    operand = phrase.set_parse_action(_phrase) | (pp.Suppress("(") - expression - pp.Suppress(")"))
    factor = pp.Group(without - operand | operand)
    all_of = (factor + pp.ZeroOrMore(both.suppress() - factor | factor)).set_parse_action(_all_of)
    expression <<= (all_of + pp.ZeroOrMore(either.suppress() - all_of)).set_parse_action(lambda t: AnyOf(tuple(t)))
    return expression


def _phrase(tokens: pp.ParseResults) -> Phrase:
    if not (found := words(tokens[0])):
        raise InputError(f"{tokens[0][:20]!r} has no letter or digit to search for. {_HELP}")
    return Phrase(tuple(found), prefix=tokens[0].endswith("*"))


def _all_of(factors: pp.ParseResults) -> AllOf:
    if not (wanted := tuple(factor[0] for factor in factors if len(factor) == 1)):
        raise InputError(f"NOT needs something to find beside it. {_HELP}")
    return AllOf(wanted, unwanted=tuple(factor[1] for factor in factors if len(factor) == 2))
