"""Lets create_agent use the same hooks, prompt and model choice as the other engines."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, get_args

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest
from langchain.agents.middleware.human_in_the_loop import DecisionType
from langchain_core.messages import AnyMessage
from langchain_core.runnables import RunnableLambda
from typing_extensions import NotRequired

from loopscope.runtime.parts.calls import pending_calls
from loopscope.runtime.parts.hooks import denial, is_denied


class RequestEditor(AgentMiddleware[Any, Any]):
    """Changes what is sent to the model, under both invoke and ainvoke."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def edit(self, request: ModelRequest) -> ModelRequest:
        raise NotImplementedError

    def wrap_model_call(self, request: ModelRequest, handler: Any) -> Any:
        return handler(self.edit(request))

    async def awrap_model_call(self, request: ModelRequest, handler: Any) -> Any:
        return await handler(self.edit(request))


class PromptFunction(RequestEditor):
    def edit(self, request: ModelRequest) -> ModelRequest:
        return request.override(messages=self.function({**request.state, "messages": request.messages}))


class ChooseModel(RequestEditor):
    def edit(self, request: ModelRequest) -> ModelRequest:
        return request.override(model=self.function())


class ModelInputState(AgentState):
    llm_input_messages: NotRequired[list[AnyMessage]]


def hook_arguments(hook: Callable[..., Any], runtime: Any) -> dict[str, Any]:
    return {"runtime": runtime} if "runtime" in inspect.signature(hook).parameters else {}


class PreModelHook(RequestEditor):
    state_schema = ModelInputState

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self.hook = RunnableLambda(function)

    def before_model(self, state: Any, runtime: Any) -> Any:
        """Run the pre-model hook. If it returns llm_input_messages, the model sees those."""
        return self.hook.invoke(state, **hook_arguments(self.function, runtime))

    async def abefore_model(self, state: Any, runtime: Any) -> Any:
        return await self.hook.ainvoke(state, **hook_arguments(self.function, runtime))

    def edit(self, request: ModelRequest) -> ModelRequest:
        chosen: Any = request.state.get("llm_input_messages")
        return request.override(messages=chosen or request.messages)


class PostModelHook(AgentMiddleware[Any, Any]):
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.hook = RunnableLambda(function)

    def after_model(self, state: Any, runtime: Any) -> Any:
        """Run the post-model hook. Calls that it answers do not reach their tools."""
        return self.hook.invoke(state, **hook_arguments(self.function, runtime))

    async def aafter_model(self, state: Any, runtime: Any) -> Any:
        return await self.hook.ainvoke(state, **hook_arguments(self.function, runtime))


def review_of(tools: Iterable[str]) -> dict[str, Any]:
    """Settings for the review middleware, which by itself also asks about calls that are refused already."""

    def is_pending(request: Any) -> bool:
        return request.tool_call in pending_calls(request.state["messages"])

    decisions = list(get_args(DecisionType))
    return {name: {"allowed_decisions": decisions, "when": is_pending} for name in tools}


class DenyEditedCalls(AgentMiddleware[Any, Any]):
    """A reviewer's edit is applied only on the way to the tool, after the policy has seen the call."""

    def __init__(self, rules: Sequence[Mapping[str, str]]) -> None:
        self.rules = rules

    def wrap_tool_call(self, request: Any, handler: Any) -> Any:
        return denial(request.tool_call) if is_denied(request.tool_call, self.rules) else handler(request)

    async def awrap_tool_call(self, request: Any, handler: Any) -> Any:
        if is_denied(request.tool_call, self.rules):
            return denial(request.tool_call)
        return await handler(request)


def tool_error_text(error: Exception, request: Any) -> str:
    return f"Error: {error!r}\n Please fix your mistakes."
