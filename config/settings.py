"""All settings, from flags, then the environment, then one TOML file."""

import os
import re
import tomllib
from collections.abc import Collection, Iterable
from datetime import datetime
from ipaddress import ip_network
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, IPvAnyNetwork, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError
from tzlocal import get_localzone

from framelore.config.alerts import AlertSettings
from framelore.config.base import Key, Section, UserPath
from framelore.config.cluster import ClusterSettings
from framelore.config.errors import InputError, describe_invalid
from framelore.config.models import ModelSettings
from framelore.config.modes import ModeSettings, OwnModeName
from framelore.config.mqtt import MqttSettings
from framelore.config.names import NAME, Name, check_name_or_title, name_key, names_for
from framelore.config.retention import DiskSettings
from framelore.config.safe_json import TOO_DEEP
from framelore.config.served import EndpointSettings, ServedSettings
from framelore.config.streams import StreamSettings, has_area
from framelore.config.watches import WatchSettings
from framelore.config.webrtc import WebRtcSettings

AnySection = TypeVar("AnySection", bound=Section)
PREFIX = "FRAMELORE_"


class AnswerSettings(Section):
    deadline_seconds: float | None = Field(None, gt=0)
    """A live question gives its best answer so far after this long."""

    def deadline(self, by_model: bool) -> float:
        """A model that answers takes several rounds."""
        return self.deadline_seconds or (60 if by_model else 20)


class MemorySettings(Section):
    scenes: bool = True
    stable_names: bool = True
    narrative: bool = True
    writing: bool = True
    """Whether `models.reasoner` writes the titles and gists of chapters."""
    graph: bool = True


def _check_host_name(name: str) -> str:
    if not re.fullmatch(r"[\w-]+(\.[\w-]+)*\.?", name, re.ASCII):
        raise ValueError("give a name such as cams.example.org, with no scheme or port")
    return name.lower().removesuffix(".")


class Settings(Section):
    data: UserPath = Path("framelore-data")
    host: str = "127.0.0.1"
    port: int = Field(8420, ge=0, le=65535)
    token: Key | None = None
    """The admin's."""
    read_token: Key | None = None
    no_token: bool = False
    """Listen on any address without a token."""
    host_names: tuple[Annotated[str, AfterValidator(_check_host_name)], ...] = ()
    """The names under which browsers reach the daemon."""
    proxies: tuple[IPvAnyNetwork, ...] = (ip_network("127.0.0.1"), ip_network("::1"))
    """Whose X-Forwarded-For and X-Forwarded-Proto are trusted."""
    questions_per_minute: int = Field(1200, ge=1, le=1_000_000)
    """From one address, or over MQTT. Searches and backtests of a watch count too."""
    timezone: ZoneInfo = Field(default_factory=get_localzone)
    mqtt: MqttSettings = MqttSettings()
    alerts: AlertSettings = AlertSettings()
    webrtc: WebRtcSettings = WebRtcSettings()
    watches: dict[Name, WatchSettings] = {}
    modes: dict[OwnModeName, ModeSettings] = {}
    """Beside home, away and night."""
    defaults: StreamSettings = StreamSettings()
    """For every stream, unless its own table says otherwise."""
    streams: dict[Name, StreamSettings] = {}
    models: ModelSettings = Field(default_factory=ModelSettings)
    cluster: ClusterSettings = ClusterSettings()
    served: ServedSettings = ServedSettings()
    memory: MemorySettings = MemorySettings()
    disk: DiskSettings = DiskSettings()
    answers: AnswerSettings = AnswerSettings()

    @field_validator("defaults")
    @classmethod
    def _check_untitled(cls, defaults: StreamSettings) -> StreamSettings:
        if defaults.title:
            raise ValueError("a title belongs in one stream's own table")
        return defaults

    @model_validator(mode="after")
    def _check_areas(self) -> Self:
        tables = {"defaults": self.defaults} | {f"streams.{name}": own for name, own in self.streams.items()}
        for key, table in tables.items():
            if flat := [name for name, corners in table.zones.items() if not has_area(corners)]:
                raise ValueError(f"{key}.zones.{flat[0]}: its corners enclose no area, so nothing can be in it")
            if not all(map(has_area, table.masks)):
                raise ValueError(f"{key}.masks: the corners of one enclose no area, so it hides nothing")
        return self

    @field_validator("streams", mode="before")
    @classmethod
    def _name_titled(cls, tables: Any) -> Any:
        """[streams."Front door"] is the stream front-door, with that title."""
        if not isinstance(tables, dict):
            return tables
        named = {}
        for key, table in tables.items():
            if isinstance(table, dict) and not NAME.fullmatch(key):
                title = check_name_or_title(key)
                key, table = next(names_for(title)), {"title": title, **table}
                # A number would go by their order, and a stream would get another's memory when that changes.
                if key in named or key in tables:
                    raise ValueError(f"two streams would be named {key}. Give each a name, and its title as `title`")
            named[key] = table
        return named

    def title(self, name: str) -> str:
        """What a stream is called wherever people read of it."""
        return (name in self.streams and self.streams[name].title) or name

    def set_up(self) -> list[str]:
        """The streams that have settings of their own. A title alone, as each upload has, is none."""
        return [name for name, own in self.streams.items() if own.model_fields_set != {"title"}]

    def streams_called(self, text: str, among: Iterable[str]) -> list[str]:
        """By name or title, in any case."""
        key = name_key(text)
        return [name for name in among if key in (name_key(name), name_key(self.title(name)))]

    def find_stream(self, text: str, among: Collection[str]) -> str | None:
        """The one stream that has this name or title."""
        found = [text] if text in among else self.streams_called(text, among)
        return found[0] if len(found) == 1 else None

    def require_streams(self, texts: Iterable[str], among: Collection[str]) -> tuple[str, ...]:
        """The names of the streams that a request gives by name or title."""
        found = {text: self.find_stream(text, among) for text in texts}
        if missing := [text for text, name in found.items() if not name]:
            known = ", ".join(sorted(map(self.title, among))[:50]) or "none yet"
            raise InputError(f"streams: there is no stream named {missing[0][:80]!r}. The streams are: {known}.")
        return tuple(dict.fromkeys(filter(None, found.values())))

    def stream(self, name: str) -> StreamSettings:
        return overlay(self.defaults, self.streams[name]) if name in self.streams else self.defaults

    def timestamp(self, moment: datetime) -> float:
        """A time that is given without an offset is in `timezone`."""
        return moment.replace(tzinfo=moment.tzinfo or self.timezone).timestamp()


def overlay(under: AnySection, over: AnySection) -> AnySection:
    given = {key: getattr(over, key) for key in over.model_fields_set}
    tables = {key: overlay(getattr(under, key), value) for key, value in given.items() if isinstance(value, Section)}
    return under.model_copy(update=given | tables)


class _Environment(Settings, BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_nested_delimiter="__", env_ignore_empty=True)


def load_settings(file: Path | None = None, **flags: Any) -> Settings:
    """A flag that is None was not given."""
    stated, environment = _read_file(file) if file else {}, _read_environment()
    served = _merge(_merge(stated, environment), flags).get("served")
    if isinstance(served, dict) and not served.keys() & {"url", "transformers", "endpoints"}:
        # A key that is exported for --model-url must not stop the commands that are run without it.
        for key in EndpointSettings.model_fields:
            environment.get("served", {}).pop(key, None)
    try:
        return Settings.model_validate(_merge(_merge(stated, environment), flags))
    except ValidationError as error:
        raise InputError(describe_invalid(error)) from None


def stated_settings(file: Path | None) -> dict[str, Any]:
    """What the file and the environment say, unchecked."""
    return _merge(_read_file(file) if file else {}, _read_environment())


def _read_environment() -> dict[str, Any]:
    for variable in os.environ:
        key = variable.removeprefix(PREFIX).partition("__")[0].lower()
        if variable.startswith(PREFIX) and key not in Settings.model_fields:
            raise InputError(f"{variable}: no such setting. Two underscores go between a table and its key.")
    try:
        return EnvSettingsSource(_Environment)()
    except SettingsError as error:
        raise InputError(f"{error}. Write a list or a table as JSON.") from None


def _read_file(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{file}: not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{file}: not valid TOML: {error}") from None
    except RecursionError:
        raise InputError(f"{file}: {TOO_DEEP}.") from None


def _merge(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    merged = dict(under)
    # Variables come in lower case, and must still find a stream that the file calls "Door".
    spellings = {key.lower(): key for key in under}
    for given, value in over.items():
        key = given if given in under else spellings.get(given, given)
        if isinstance(value, dict) and isinstance(merged.get(key, {}), dict):
            merged[key] = _merge(merged.get(key, {}), value)
        elif value is not None:
            merged[key] = value
    return merged
