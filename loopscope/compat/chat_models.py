"""The private names by which a chat model describes itself to callbacks."""

import sys
from typing import Any

from langchain_core.load import dumpd

ORIGINAL = "_served_for"  # an attribute of the copy of a model or a tool that a served stream calls


def chat_model_class() -> Any:
    """None until something has imported it. That is slow, and many graphs have no model."""
    return getattr(sys.modules.get("langchain_core.language_models.chat_models"), "BaseChatModel", None)


def as_callbacks_hear(model: Any, options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The `serialized` and the `invocation_params` of a call with these options."""
    return dumpd(model), model._get_invocation_params(**options)


def traced_name(model: Any) -> str:
    return str(model._get_ls_params().get("ls_model_name") or model._llm_type)


def with_its_own_methods(model: Any) -> Any:
    """A served stream calls a copy of the model, whose private methods ask that stream for the reply."""
    return vars(model).get(ORIGINAL, model)
