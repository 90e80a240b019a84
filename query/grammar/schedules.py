"""When a scheduled question is asked."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from framelore.config.errors import InputError
from framelore.config.watches import WatchSettings
from framelore.query.types.messages import Question

DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
DAY_SETS = {"weekday": "mon-fri", "weekend": "sat,sun"}
FILLERS = frozenset({"every", "each", "day", "daily", "at", "on", "and", "morning"})
CLOCK_TIME = re.compile(r"(\d{1,2})(?:[:.](\d\d))?\s*(?:([ap])\.?m\.?)?")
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
    if watch.hours or watch.cooldown_seconds:
        raise InputError("A scheduled question has its schedule, and no hours or cool-down.")
    return Schedule.of(watch.schedule, zone)


def describe_scheduled(watch: WatchSettings, schedule: Schedule) -> str:
    return f"{schedule.explain()}, ask “{watch.ask}” about {', '.join(watch.streams) or 'every stream'}."


def question_at(watch: WatchSettings, due: float) -> Question:
    return Question(question=watch.ask or "", streams=list(watch.streams), at=datetime.fromtimestamp(due, UTC))


def _to_cron(words: str) -> str:
    if words in ("hourly", "every hour"):
        return "0 * * * *"
    if len(times := CLOCK_TIME.findall(words)) != 1:
        raise InputError(f"schedule: it needs one time of day. {ADVICE}")
    hour, minute, half = times[0]
    if half and not 1 <= int(hour) <= 12:
        raise InputError(f"schedule: {hour} {half}m is no time of day.")
    hour = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
    rest = re.sub(r"\s*(?:-|–|\bto\b)\s*", "-", CLOCK_TIME.sub(" ", words))
    days = [_days(word) for word in re.split(r"[\s,]+", rest) if word and word not in FILLERS]
    return f"{int(minute or 0)} {hour} * * {','.join(days) or '*'}"


def _days(word: str) -> str:
    if named := DAY_SETS.get(word.removesuffix("s")):
        return named
    ends = word.split("-")
    if len(ends) > 2 or not all(re.fullmatch(rf"({'|'.join(DAYS)})(\w*days?|r?s?)", end) for end in ends):
        raise InputError(f"schedule: {word[:40]!r} is not a day of the week. {ADVICE}")
    first, last = DAYS.index(ends[0][:3]), DAYS.index(ends[-1][:3])
    return ",".join(DAYS[(first + step) % 7] for step in range((last - first) % 7 + 1))
