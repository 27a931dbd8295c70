"""Takes a request to another provider, when the user has typed a model as `provider:name`."""

from importlib.util import find_spec
from typing import Any

from loopscope.compat.agents import chat_provider
from loopscope.model.errors import LoopscopeError
from loopscope.runtime.loader.models import chat_model
from loopscope.runtime.loader.user_code import user_code

_CARRIED = ("stop", "temperature")


def _provider(name: str) -> tuple[str, str] | None:
    """A colon alone does not name one: `llama3:8b` is a model."""
    known = chat_provider(name) if ":" in name and find_spec("langchain") else None
    return known if known and name.startswith(f"{known[0]}:") else None


def without_own_provider(name: str) -> str:
    return name.partition(":")[2] if _provider(name) else name


def at_another_provider(
    name: str, model: Any, options: dict[str, Any]
) -> tuple[Any, dict[str, Any], list[str]] | None:
    """The model, the options in its form, and a note of what is lost. None if the provider is the same."""
    provider = _provider(name)
    if provider is None or type(model).__module__.partition(".")[0] == provider[1].partition(".")[0]:
        return None
    temperature = getattr(model, "temperature", None)
    other = chat_model(name, **({} if temperature is None else {"temperature": temperature}))
    if problem := getattr(other, "problem", None):
        raise LoopscopeError(problem)
    given = {key: value for key, value in options.items() if value is not None}
    carried = {key: given.pop(key) for key in _CARRIED if key in given}
    if tools := given.pop("tools", None):
        with user_code(f"Giving the tools to {name}"):
            carried |= other.bind_tools(tools, tool_choice=_choice(given.pop("tool_choice", None))).kwargs
    lost = f", and without {', '.join(given)}" if given else ""
    return other, carried, [f"It went to another provider, with that one's default settings{lost}."]


def _choice(choice: Any) -> Any:
    """From a provider's form to the one that every `bind_tools` takes."""
    if isinstance(choice, dict):
        choice = choice.get("function", choice).get("name") or choice.get("type")
    return "any" if choice == "required" else choice
