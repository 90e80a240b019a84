"""`--model-url` and `--model`: a model that answers, with no settings file."""

import time
from argparse import Namespace
from typing import Any

import structlog
from pydantic import ValidationError

from framelore.config.errors import InputError, describe_invalid
from framelore.config.served import EndpointSettings
from framelore.config.settings import PREFIX, Settings, load_settings, stated_settings

log = structlog.get_logger()

ROLES = ["answer", "plan"]
"""Captions and memory cost tokens and time for as long as video comes in, so only the settings give those roles."""


def settings_of(args: Namespace, **flags: Any) -> Settings:
    url, model = getattr(args, "model_url", None), getattr(args, "model", None)
    if url is None and model is None:
        return load_settings(args.config, data=args.data, **flags)
    stated = stated_settings(args.config).get("served")
    table = stated if isinstance(stated, dict) else {}
    has_server = bool(table.get("url") or table.get("transformers"))
    if url is None and not table.get("url"):
        raise InputError("--model needs --model-url, or served.url in the settings.")
    given = None if url is None else _checked(url)
    served = {"model": model} | ({} if has_server else {"url": url, "roles": table.get("roles", ROLES)})
    settings = load_settings(args.config, data=args.data, served=served, **flags)
    if given and given.url != settings.served.url:
        # The table's key was given for that server.
        raise InputError("--model-url: [served] has another server, and its key and limits. Change it there.")
    for name, endpoint in settings.served.endpoints.items():
        if given and "answer" in endpoint.roles & settings.served.roles:
            raise InputError(f"--model-url: served.endpoints.{name} has the role answer already. Take it from there.")
    return settings


async def check_model(args: Namespace, settings: Settings) -> None:
    """Else a server with several models, or a wrong key, would show only at the first question."""
    if getattr(args, "model_url", None) is None or settings.served.model:
        return
    from framelore.models.chat import EndpointRefused, NoReply
    from framelore.models.served.openai_chat import OpenAIChat

    chat = OpenAIChat(settings.served, time.time)
    try:
        await chat.only_model()
    except EndpointRefused as refusal:
        told = str(refusal).replace("with model.", "with --model.").replace("api_key", f"{PREFIX}SERVED__API_KEY")
        raise InputError(f"--model-url: {told}") from None
    except NoReply as outage:
        log.warning("the model server is away; embedded answers stand in", reason=str(outage))
    finally:
        await chat.close()


def _checked(url: str) -> EndpointSettings:
    try:
        return EndpointSettings.model_validate({"url": url})
    except ValidationError as error:
        cause = describe_invalid(error).removeprefix("url: ")
        raise InputError(f"--model-url: {cause}. Write it like http://127.0.0.1:11434.") from None
