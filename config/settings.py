"""All settings, from flags, then the environment, then one TOML file."""

import tomllib
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError
from tzlocal import get_localzone

from framelore.config.answers import AnswerSettings
from framelore.config.errors import InputError, describe_invalid
from framelore.config.memory import MemorySettings
from framelore.config.models import ModelSettings
from framelore.config.mqtt import MqttSettings
from framelore.config.section import Section
from framelore.config.served import ServedSettings
from framelore.config.streams import Name, StreamSettings


class Settings(Section):
    data: Path = Path("framelore-data")
    host: str = "127.0.0.1"
    port: int = Field(8420, ge=0, le=65535)
    token: SecretStr | None = None
    timezone: ZoneInfo = Field(default_factory=get_localzone)
    mqtt: MqttSettings = MqttSettings()
    defaults: StreamSettings = StreamSettings()
    """For every stream, unless its own table says otherwise."""
    streams: dict[Name, StreamSettings] = {}
    models: ModelSettings = Field(default_factory=ModelSettings)
    served: ServedSettings = ServedSettings()
    memory: MemorySettings = MemorySettings()
    answers: AnswerSettings = AnswerSettings()

    def stream(self, name: str) -> StreamSettings:
        own = self.streams.get(name, StreamSettings())
        return self.defaults.model_copy(update={key: getattr(own, key) for key in own.model_fields_set})


class _Environment(Settings, BaseSettings):
    model_config = SettingsConfigDict(env_prefix="FRAMELORE_", env_nested_delimiter="__", env_ignore_empty=True)


def load_settings(file: Path | None = None, **flags: Any) -> Settings:
    """A flag that is None was not given."""
    try:
        values = _merge(_read_file(file) if file else {}, EnvSettingsSource(_Environment)())
        return Settings.model_validate(_merge(values, flags))
    except ValidationError as error:
        raise InputError(describe_invalid(error)) from None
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


def _merge(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    merged = dict(under)
    for key, value in over.items():
        if isinstance(value, dict) and isinstance(merged.get(key, {}), dict):
            merged[key] = _merge(merged.get(key, {}), value)
        elif value is not None:
            merged[key] = value
    return merged
