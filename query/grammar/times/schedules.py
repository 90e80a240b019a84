"""When a scheduled question is asked."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from framelore.config.errors import InputError
from framelore.config.watches import WatchSettings
from framelore.query.grammar.times.hours import WEEKDAYS, read_daily_time
from framelore.query.types.messages import Question

ADVICE = 'Write a time such as "08:00", "mon-fri 7:30am" or "hourly", or five cron fields.'


@dataclass(frozen=True)
class Schedule:
    cron: str
    zone: ZoneInfo

    @classmethod
    def of(cls, words: str, zone: ZoneInfo) -> "Schedule":
        words = words.strip().lower()
        schedule = cls(words if re.fullmatch(r"([\d*][\d*/,-]*\s+){3}\S+\s+\S+", words) else _to_cron(words), zone)
        try:
            schedule.after(0)
        except CronSimError as error:
            raise InputError(f"schedule: {error}. {ADVICE}") from None
        except StopIteration:
            raise InputError(f"schedule: that day never comes. {ADVICE}") from None
        return schedule

    def after(self, time: float) -> float:
        return next(CronSim(self.cron, datetime.fromtimestamp(time, self.zone))).timestamp()

    def latest(self, time: float) -> float:
        """The last due time that is not after this one."""
        return next(CronSim(self.cron, datetime.fromtimestamp(int(time) + 1, self.zone), reverse=True)).timestamp()

    def explain(self) -> str:
        return f"{CronSim(self.cron, datetime.now(self.zone)).explain()} ({self.zone})"


def schedule_of(watch: WatchSettings, zone: ZoneInfo) -> Schedule | None:
    """None for a watch on a condition."""
    if watch.schedule is None:
        return None
    if watch.hours or watch.modes or watch.cooldown_seconds:
        raise InputError("A scheduled question has its schedule, and no hours or cool-down, and no modes.")
    return Schedule.of(watch.schedule, zone)


def describe_scheduled(watch: WatchSettings, schedule: Schedule, title: Callable[[str], str]) -> str:
    return f"{schedule.explain()}, ask “{watch.ask}” about {', '.join(map(title, watch.streams)) or 'every stream'}."


def question_at(watch: WatchSettings, due: float) -> Question:
    return Question(question=watch.ask or "", streams=list(watch.streams), at=datetime.fromtimestamp(due, UTC))


def _to_cron(words: str) -> str:
    if words in ("hourly", "every hour"):
        return "0 * * * *"
    try:
        minutes, days = read_daily_time(re.sub(r"\b(each|morning)\b", "", words))
    except ValueError as error:
        raise InputError(f"schedule: {error}. {ADVICE}") from None
    return f"{minutes % 60} {minutes // 60} * * {','.join(WEEKDAYS[day][:3] for day in sorted(days)) or '*'}"
