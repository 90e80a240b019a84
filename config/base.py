"""The base class and field types of all settings."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, SecretStr


class Section(BaseModel):
    """A table of the settings file. An unknown key is an error, and no error repeats a value: it may be a secret."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, allow_inf_nan=False)


def _check_key(key: SecretStr) -> SecretStr:
    text = key.get_secret_value()
    # An HTTP library's error about a header would quote it.
    if text.isspace() or not (text.isascii() and text.strip().isprintable()):
        raise ValueError("write it as one line of ASCII")
    return SecretStr(text.strip())


Key = Annotated[SecretStr, AfterValidator(_check_key)]
"""A secret that is sent in a header."""
UserPath = Annotated[Path, AfterValidator(lambda path: Path(os.path.expanduser(path)))]
"""No shell reads the settings file, so `~` is expanded here."""
