"""The modes in a watch's words: "while I'm away", "in night mode", "unless I'm home"."""

import re
from collections.abc import Sequence

from framelore.config.errors import InputError
from framelore.config.modes import BUILT_IN_MODES, mode_key
from framelore.query.grammar.templates import split
from framelore.query.grammar.terminals import Names, matcher_of
from framelore.query.grammar.times.watches import QUOTATION
from framelore.query.types.modes import ModeRule
from framelore.query.types.sentences import tell_all

WE = r"(?:i'?m|i am|we'?re|we are)(?: all)?"
EVERYONE = rf"(?:{WE}|(?:every(?:one|body)|the family)(?: is|'s))"
NOBODY = r"(?:no[ -]?one|nobody)"
HOME = r"(?:at )?home"
HOUSE = r"the (?:house|flat|apartment)(?: is|'s)"
SHOP = r"the (?:shop|store|office)(?: is|'s)"
INDOORS = rf"(?:{HOME}|there|here|in the house|in(?! (?:an?|the)\b))"
ALONE = r"(?<!and )(?<!but )"
SITUATIONS = (
    (
        rf"{EVERYONE} (?:away(?: from home)?|out(?: of (?:town|the house))?|at work|on (?:holiday|vacation)"
        rf"|travell?ing|not {INDOORS})|{WE} (?:gone|closed)|we aren'?t {INDOORS}|{NOBODY}(?: is|'s) {HOME}"
        rf"|there(?: is|'s) {NOBODY} {HOME}|{HOUSE} empty|{SHOP} closed|{ALONE}(?:away|not {HOME})",
        ("home", "night"),
        ("away",),
    ),
    # Whoever sleeps is at home too. But "unless I'm home" must not leave the night unguarded.
    (
        rf"{WE} (?:{INDOORS}|open|not away)|(?:{EVERYONE}|some(?:one|body)(?: is|'s)) {HOME}|{SHOP} open|{ALONE}{HOME}",
        ("away",),
        ("home",),
    ),
    (rf"{EVERYONE} (?:asleep|sleeping|in bed)|(?:i|we) sleep", ("home", "away"), ("night",)),
)
"""Its words, and the modes that silence a watch with "while" and with "unless". Any other mode leaves it armed."""
LEAD = r"(?:\b(?:but|and) )?(?:\bonly )?\b(?P<no>(?:not|never|except) )?"
WHILE = r"(?:(?P<unless>unless)|while|whilst|when(?:ever)?|if|as long as|and|but)"
PREPOSITION = r"(?:on|at|for|between|from|after|before|during|in|by)\b"
ENDS = (
    rf"(?= ?(?:$|[,.;:!)]|{PREPOSITION}|(?:and|but|then|only|please|if|when(?:ever)?|an?|the|some\w+|any\w+|there"
    r"|alert|tell|notify|warn|let)\b))"
)
UNREAD = re.compile(rf"(?i)\b(?:(?:while|whilst|when|if|unless) {WE}|mode)\b")
HELP = "Write “while I'm away”, “unless I'm home” or “in night mode”."


def take_modes(text: str, known: Sequence[str]) -> tuple[str, ModeRule | None]:
    """The other words, and the rule. It blocks. Raises InputError rather than leave a condition unread."""
    plain = " ".join(text.replace("’", "'").split())
    unquoted = QUOTATION.sub(lambda quotation: "\1" * len(quotation[0]), plain)
    rule = None
    if (found := _find(unquoted, known)) and not _is_the_event(found[0]):
        match, rule = found
        text, unquoted = (_without(one, *match.span()) for one in (plain, unquoted))
        if _find(unquoted, known):
            raise InputError("Say in one place when it may fire, as in “in away or night mode”.")
        if _is_request(text):
            raise InputError("A mode says when a watch may fire. Add what it waits for, such as “a person appears”.")
    # A model that was asked about the picture would never see that the owner is in Paris.
    if (unread := UNREAD.search(unquoted)) and not _is_heard(unquoted, unread):
        raise InputError(f"I can't tell in which modes it may fire. The modes are {tell_all(known, 'and')}. {HELP}")
    return text, rule


def rule_of(names: Sequence[str], known: Sequence[str]) -> ModeRule:
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"There is no mode called “{unknown[0]}”. The modes are {tell_all(known, 'and')}.")
    return ModeRule(names=tuple(dict.fromkeys(names)))


def _find(text: str, known: Sequence[str]) -> tuple[re.Match[str], ModeRule] | None:
    one = "|".join(map(re.escape, sorted(known, key=len, reverse=True)))
    some = rf"(?P<names>(?:{one})(?:(?: mode)?(?:, |,? (?:or|and) )(?:in )?(?:{one}))*)"
    own = "|".join(re.escape(name) for name in known if name not in BUILT_IN_MODES) or "(?!)"
    by_name = (
        rf"(?:{WHILE} (?:{WE} |it(?: is|'s) )?)?(?P<nor>not )?(?:in|during|on) (?:the )?{some} modes?\b",
        rf"(?:{WHILE} )?(?P<nor>not )?in (?:the )?modes? {some}(?!\w)",
        rf"{WHILE} (?:the )?mode is(?P<nor> not|n't)? (?:set to )?{some}(?!\w)",
        rf"{WHILE} {some} mode is(?: on| set| active|(?P<nor> off| not on))\b",
        rf"{WHILE} (?:{WE}|{HOUSE}|{SHOP}) (?P<nor>not )?(?:on |at |in )?(?:an? |the )?(?P<names>{own}){ENDS}",
    )
    for pattern in by_name:
        if match := re.search(f"(?i){LEAD}{pattern}", text):
            names = map(mode_key, re.findall(rf"(?i)(?<!\w)(?:{one})(?!\w)", match["names"]))
            return match, ModeRule(names=tuple(dict.fromkeys(names)), excluded=_is_denied(match))
    for words, during, unless in SITUATIONS:
        if match := re.search(f"(?i){LEAD}{WHILE} (?:{words}){ENDS}", text):
            return match, ModeRule(names=unless if _is_denied(match) else during, excluded=True)
    return None


def _is_denied(match: re.Match[str]) -> bool:
    return sum(bool(match.groupdict().get(word)) for word in ("no", "unless", "nor")) % 2 == 1


def _is_the_event(match: re.Match[str]) -> bool:
    """In "tell me when nobody is home for an hour", the camera is to see that."""
    before, after = match.string[: match.start()], match.string[match.end() :]
    is_all = re.fullmatch(rf"(?i)[ .!]*(?:{PREPOSITION}[^,]*)?", after) and _is_request(before)
    return bool(is_all) and not re.search(rf"(?i)\b{WE}|\bmode", match[0])


def _without(text: str, start: int, end: int) -> str:
    before, after = text[:start].rstrip(" ,("), text[end:].lstrip(" ,:;)")
    if _is_request(before):
        after = re.sub(r"(?i)^and ", "when ", after)
    return f"{before} {after}".strip()


def _is_request(text: str) -> bool:
    """It holds nothing to wait for."""
    return bool(matcher_of(text.strip(" .!"), Names()).whole("opening"))


def _is_heard(text: str, match: re.Match[str]) -> bool:
    """They may talk about dark mode. But "says help in party mode" names a mode that is not there."""
    before = text[: match.start()]
    if match[0].lower() == "mode" and re.search(r"(?i)\bin (?:\S+ ){0,3}$", before):
        return False
    matcher = matcher_of(before, Names())
    return any(matcher.at(rule, at) for rule in ("says", "mentions") for at in range(len(split(before))))
