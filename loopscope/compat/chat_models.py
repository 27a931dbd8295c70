"""The private names by which a chat model describes itself to callbacks."""

import sys
from typing import Any

from langchain_core.load import dumpd


def chat_model_class() -> Any:
    """None until something has imported it. That is slow, and many graphs have no model."""
    return getattr(sys.modules.get("langchain_core.language_models.chat_models"), "BaseChatModel", None)


def as_callbacks_hear(model: Any, options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The `serialized` and the `invocation_params` of a call with these options."""
    return dumpd(model), model._get_invocation_params(**options)


def traced_name(model: Any) -> str:
    return str(model._get_ls_params().get("ls_model_name") or model._llm_type)
