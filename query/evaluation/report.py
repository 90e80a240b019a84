"""Accuracy, time, frames and tokens: in all, by kind of question, and by the method and route that answered."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from framelore.query.evaluation.runs import Trace

COLUMNS = ("right", "accuracy", "unknown", "wrong", "median s", "95% s", "frames", "tokens")


def summarise(traces: Sequence[Trace]) -> dict[str, Any]:
    kinds = sorted({kind for trace in traces for kind in trace.kinds})
    answered = [trace for trace in traces if trace.answer.status != "error"]
    methods = sorted({trace.answer.method for trace in answered})
    routes = sorted({_route(trace) for trace in answered if trace.answer.route})
    ingests = list({trace.memory: trace.ingest for trace in traces if trace.ingest}.values())
    return {
        "complete": len(answered) == len(traces),
        "all": _figures(traces),
        "by_kind": {kind: _figures([one for one in traces if kind in one.kinds]) for kind in kinds},
        "by_method": {name: _figures([one for one in answered if one.answer.method == name]) for name in methods},
        "by_route": {name: _figures([one for one in answered if _route(one) == name]) for name in routes},
        "faults": dict(Counter(trace.fault for trace in traces if trace.fault).most_common()),
        "cold_start_seconds": max((trace.warm_up_seconds for trace in traces), default=0),
        "ingest": {
            "videos": len(ingests),
            "subtitled": sum(cost.subtitled for cost in ingests),
            "media_seconds": round(sum(cost.media_seconds for cost in ingests), 1),
            "seconds": round(sum(cost.seconds for cost in ingests), 1),
            "frames": dict(sorted(sum((Counter(cost.frames) for cost in ingests), Counter[str]()).items())),
            "prompt_tokens": sum(cost.prompt_tokens for cost in ingests),
            "completion_tokens": sum(cost.completion_tokens for cost in ingests),
        },
    }


def _route(trace: Trace) -> str:
    return trace.answer.route or ""


def _figures(traces: Sequence[Trace]) -> dict[str, Any]:
    """A question that failed counts as wrong, so that failing can't raise a score. Its time and cost are left out."""
    marks = [trace.right for trace in traces if trace.right is not None]
    answers = [trace.answer for trace in traces if trace.answer.status != "error"]
    seconds = [answer.seconds for answer in answers]
    tokens = sum((Counter(answer.usage) for answer in answers), Counter[str]())
    return {
        "questions": len(traces),
        "judged": len(marks),
        "right": sum(marks),
        "accuracy": round(sum(marks) / len(marks), 4) if marks else None,
        "unknown": sum(answer.status == "unknown" for answer in answers),
        "wrong": sum(trace.right is False and trace.answer.status == "answered" for trace in traces),
        "failed": len(traces) - len(answers),
        "median_seconds": round(float(np.median(seconds)), 3) if answers else None,
        "p95_seconds": round(float(np.percentile(seconds, 95, method="inverted_cdf")), 3) if answers else None,
        "frames": sum(answer.frames_used for answer in answers),
        "prompt_tokens": tokens["prompt_tokens"],
        "completion_tokens": tokens["completion_tokens"],
    }


def as_text(report: dict[str, Any]) -> str:
    rows: list[Sequence[str]] = []
    for heading in ("kind", "method", "route"):
        if groups := report[f"by_{heading}"]:
            rows += [(heading, *COLUMNS), *((name, *_cells(figures)) for name, figures in groups.items()), ("",)]
    rows += [*([] if rows else [("", *COLUMNS)]), ("all", *_cells(report["all"])), ("",)]
    width = max(len(row[0]) for row in rows)
    lines = [(name.ljust(width) + "".join(cell.rjust(11) for cell in cells)).rstrip() for name, *cells in rows]
    ingest, cold = report["ingest"], report["cold_start_seconds"]
    frames = ", ".join(f"{model} {count}" for model, count in ingest["frames"].items()) or "none"
    lines += [
        f"Frames and tokens are means per question. Times are warm; the cold start took {cold:.1f} s.",
        f"Ingest: videos {ingest['videos']}, with subtitles {ingest['subtitled']}; "
        f"{ingest['media_seconds']:.0f} s of media in {ingest['seconds']:.0f} s; frames: {frames}; "
        f"tokens: {ingest['prompt_tokens'] + ingest['completion_tokens']}.",
    ]
    if report["skipped"]:
        lines.append(f"Questions skipped for want of their videos: {report['skipped']}.")
    if not report["complete"]:
        lines.append(f"Incomplete. Questions that failed: {report['all']['failed']}. Run it again to ask only those.")
    return "\n".join([*lines, f"Settings and traces: {report['folder']}"])


def as_line(trace: Trace) -> str:
    answer = trace.answer
    picked = "" if answer.choice is None else f" (option {answer.choice})"
    # As a repr, no word from the footage can steer the terminal.
    return f"{trace.id}: {trace.fault or 'right'}, by {answer.method}: {answer.question!r} -> {answer.answer!r}{picked}"


def _cells(figures: dict[str, Any]) -> list[str]:
    answered = max(1, figures["questions"] - figures["failed"])
    return [
        f"{figures['right']}/{figures['judged']}",
        "-" if figures["accuracy"] is None else f"{figures['accuracy']:.1%}",
        str(figures["unknown"]),
        str(figures["wrong"]),
        *("-" if figures[key] is None else f"{figures[key]:.2f}" for key in ("median_seconds", "p95_seconds")),
        f"{figures['frames'] / answered:.1f}",
        f"{(figures['prompt_tokens'] + figures['completion_tokens']) / answered:.0f}",
    ]
