"""Whether a question is about the present moment."""

from framelore.query.grammar.forms import EVERYONE
from framelore.query.grammar.parsed_question import ParsedQuestion
from framelore.query.types.plan import Plan


def is_about_now(reading: ParsedQuestion, plan: Plan, watching: bool) -> bool:
    if reading.find("tense", "now") and (watching or plan.want in ("presence", "count", "attribute", "list", "open")):
        return plan.sense != "hearing" or watching
    if plan.yes_no and plan.event == "leave" and not plan.anchor and EVERYONE.intersection(reading.words):
        # That someone left does not show that everyone did.
        return True
    verbs = [t for t in reading.tokens if t.pos in ("VERB", "AUX") and not reading.at(t.index, "occupancy")]
    seen = (
        any(token.lemma in ("see", "spot") for token in verbs[1:])
        and verbs[0].lemma in ("can", "do")
        and verbs[0].tag != "VBD"
    )
    is_present = not verbs or seen or (verbs[0].lemma == "be" and verbs[0].tag in ("VBZ", "VBP"))
    if not watching or not is_present or reading.find("tense") or plan.anchor or plan.group_by or plan.extreme:
        return False
    if plan.subject and plan.subject.ordinal:
        return False
    if not verbs:
        has_state = reading.find("negation", "empty") or reading.find("occupancy")
        return plan.want == "presence" and bool(
            has_state or {"there", "here", "home", "around", "back"}.intersection(reading.words)
        )
    if any(token.tag == "VBG" for token in verbs):
        return plan.want not in ("cause", "time", "duration")
    return plan.sense != "hearing" and (
        plan.want in ("presence", "count", "list") or plan.attribute in ("colour", "place", "identity")
    )
