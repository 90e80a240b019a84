from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """A table of the settings file. An unknown key is an error, and no error repeats a value: it may be a secret."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, allow_inf_nan=False)
