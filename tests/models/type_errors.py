"""Mistakes that mypy must find. It is never run: `make lint` fails where one of these `ignore`s is not needed."""

from collections.abc import Sequence

from framelore.models import parts
from framelore.models.adapters.registry import register
from framelore.models.client import Call, Models, Priority
from framelore.models.skills import Detector, Parser


async def wrong_calls(models: Models) -> None:
    await models.call(parts.PARSER, Parser.parse, ["This call is right."])
    await models.call(parts.PARSER, Parser.tag, ["no such method"])  # type: ignore[attr-defined]
    await models.call(parts.PARSER, Detector.labels)  # type: ignore[arg-type]
    await models.call(parts.PARSER, Parser.parse, [1])  # type: ignore[arg-type]
    await models.call(parts.PARSER, Parser.parse)  # type: ignore[arg-type]
    await models.call(parts.PARSER, Parser.parse, ["one too many"], 1)  # type: ignore[arg-type]
    await models.workers.run(Call("parser", "parse", (), Priority.QUESTION, ""))  # type: ignore[arg-type]


async def wrong_result(models: Models) -> list[int]:
    return await models.call(parts.DETECTOR, Detector.labels)  # type: ignore[arg-type]


class Right:
    def rerank(self, question: str, passages: Sequence[str]) -> list[float]:
        return []


class LacksMethod:
    def rank(self, question: str, passages: Sequence[str]) -> list[float]:
        return []


class WrongArgument:
    def rerank(self, question: bytes, passages: Sequence[str]) -> list[float]:
        return []


class WrongResult:
    def rerank(self, question: str, passages: Sequence[str]) -> list[str]:
        return []


def wrong_adapters() -> None:
    register(parts.RERANKER)(lambda _: Right())
    register(parts.READER)(lambda _: Right())  # type: ignore[arg-type, return-value]
    register(parts.RERANKER)(lambda _: LacksMethod())  # type: ignore[arg-type, return-value]
    register(parts.RERANKER)(lambda _: WrongArgument())  # type: ignore[arg-type, return-value]
    register(parts.RERANKER)(lambda _: WrongResult())  # type: ignore[arg-type, return-value]
