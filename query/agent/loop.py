"""The agent: a model calls tools until it can answer, within a budget of rounds, tokens and seconds."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, FiniteFloat

from framelore.config.errors import InputError
from framelore.models.client import ModelError
from framelore.models.served.circuit_breaker import REPLY_SHARE
from framelore.query.agent.exhibits import Exhibits
from framelore.query.agent.verdicts import ANSWER, VERDICT_FIELDS, Verdict, fault_of, to_result
from framelore.query.tools.calls import Arguments, Item, Paged, ToolResult
from framelore.query.tools.catalogue import TOOLS, Tool
from framelore.query.types.context import Asking, Result
from framelore.query.types.messages import Question, Text

MAX_ROUNDS = 6
MAX_CALLS = 4
"""In one round."""
MAX_TOKENS = 80_000
"""Once a question has used so many, the next round is its last."""
MAX_WASTED_ROUNDS = 2
"""Rounds that brought nothing new: the model is going round in circles."""
ROUNDS_OF_TIME = 2.5
"""Another call is offered only with time for so many of the slowest round so far."""
SMALL_CONTEXT = 6000
"""Tokens. Below this, the tools' arguments are named and not explained."""

Method = Callable[[Asking], Awaitable[Result | None]]
"""Its docstring is what a model reads. None says that the server gave no answer."""

INSTRUCTIONS = f"""\
You answer questions about video and sound from a memory of it. After the question come the results of tools. Each \
item has an id, drawn as #id on a sheet of pictures. Trust your eyes over tracks, episodes and what was computed; for \
"now", trust the newest frame. If that settles it, answer at once. Else call up to {MAX_CALLS} tools: for an action or \
a detail, frames of just that stretch, close together or zoomed. Let tools count and measure.
Reply with JSON:
- seen: what bears on the question so far, briefly. Pictures may not be shown again.
- calls: [{{"tool": name, "arguments": {{}}}}], or [] to answer. With calls, answer is "" and confidence 1.
{VERDICT_FIELDS}
Each tool takes streams, since and until, with times spelt as in the results. Lists take limit, cursor and newest_first.
"""


class Call(BaseModel):
    tool: str
    arguments: dict[str, Any]


class Turn(BaseModel):
    """A verdict, with the calls before the answer, since a model writes in this order."""

    # A server that enforces the schema then lets no small model stop after `seen`.
    model_config = ConfigDict(json_schema_extra={"required": ["seen", "calls", "answer", "confidence", "evidence"]})

    seen: str = ""
    calls: list[Call] = []
    answer: str = ""
    confidence: Literal[1, 2, 3] = 1
    value: bool | int | FiniteFloat | None = None
    between: list[int] = []
    choice: int | None = None
    evidence: list[int] = []


class Delegated(Arguments):
    question: Text


async def run_agent(asking: Asking, exhibits: Exhibits, methods: Mapping[str, Method]) -> Result | None:
    """`exhibits` holds the briefing. None where the server gave nothing of use."""
    own = {name: tool for name, tool in TOOLS.items() if exhibits.limits.images or name != "frames"}
    tools = own | {name: Tool(Delegated, partial(_delegate, method)) for name, method in methods.items()}
    brief = exhibits.limits.context_tokens < SMALL_CONTEXT
    signatures = [_signature(name, tool, brief) for name, tool in own.items()]
    signatures += [f"{name}(question): {' '.join((one.__doc__ or '').split())}" for name, one in methods.items()]
    instructions, clock = INSTRUCTIONS + "\n".join(signatures), asyncio.get_running_loop().time
    made: set[str] = set()
    slowest, wasted = 0.0, 0
    for left in range(MAX_ROUNDS - 1, 0, -1):
        usage, began = asking.usage, clock()
        hurried = usage.deadline and usage.deadline.at(REPLY_SHARE) - began < ROUNDS_OF_TIME * slowest
        if hurried or wasted >= MAX_WASTED_ROUNDS or usage.prompt_tokens + usage.completion_tokens >= MAX_TOKENS:
            break
        seconds = usage.deadline and int(usage.deadline.at(REPLY_SHARE) - began)
        left_over = {"rounds_of_calls_left": left, "seconds_left": seconds}
        exhibits.add(left_over | {"pictures_at_once": exhibits.limits.images})
        if (turn := await exhibits.ask(instructions, Turn, stated=True)) is None:
            return None
        verdict = Verdict(**turn.model_dump(exclude={"calls"}))
        if not turn.calls and not fault_of(exhibits, verdict):
            return to_result(asking, exhibits, verdict)
        if turn.seen:
            asking.report("agent", turn.seen)
        exhibits.add({"you_noted": turn.seen, "refused": not turn.calls and fault_of(exhibits, verdict)})
        wasted += not any([await _call(asking, exhibits, tools, call, made) for call in turn.calls[:MAX_CALLS]])
        slowest = max(slowest, clock() - began)
    last = await exhibits.ask(ANSWER, Verdict, stated=True)
    return to_result(asking, exhibits, last) if last else None


async def _call(asking: Asking, exhibits: Exhibits, tools: Mapping[str, Tool], call: Call, made: set[str]) -> bool:
    """Whether it brought anything."""
    asked = f"{call.tool} {json.dumps(call.arguments, sort_keys=True, ensure_ascii=False)}"
    heading = {"tool": call.tool[:80], "arguments": call.arguments}
    try:
        if call.tool not in tools or asked in made:
            raise InputError("You made this call before." if asked in made else "There is no such tool.")
        made.add(asked)
        asking.report("agent", f"Calling {asked}")
        exhibits.add(heading, await tools[call.tool].call(asking, call.arguments))
    except (InputError, ModelError) as error:
        exhibits.add(heading | {"error": str(error)})
        return False
    return True


async def _delegate(method: Method, asking: Asking, asked: Delegated) -> ToolResult:
    result = await method(replace(asking, question=Question(question=asked.question)))
    if result is None:
        raise InputError("It gave no answer.")
    items = [Item(f"found.{one.kind}.{one.stream}.{one.start}", one) for one in result.citations]
    value = None if result.value is None else str(result.value)
    return ToolResult(items, summary={"found" if result.known else "could_not_tell": result.text, "value": value})


def _signature(name: str, tool: Tool, brief: bool) -> str:
    """A tenth of the size of its JSON schema."""
    schema = tool.arguments.model_json_schema()["properties"]
    told = []
    for key, about in schema.items():
        if key in Paged.model_fields or about.get("for_programs"):
            continue
        own = next(iter(about.get("anyOf", ())), about)
        values = "|".join(own.get("enum") or own.get("items", {}).get("enum", ()))
        shape = f"[{values}]" if own.get("type") == "array" else values or "bool" * (own.get("type") == "boolean")
        note = "" if brief or "description" not in about else f" ({about['description'].rstrip('.')})"
        told.append(f"{key}{f': {shape}' if shape else ''}{note}")
    return f"{name}({', '.join(told)}): {tool.description.partition('. ')[0] if brief else tool.description}"
