from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel, FakeListChatModel

from loopscope.compat.chat_models import as_callbacks_hear, chat_model_class, traced_name


def test_a_model_describes_itself_as_it_does_to_callbacks():
    class Listener(BaseCallbackHandler):
        def on_chat_model_start(self, serialized, messages, *, invocation_params, metadata, **details):
            heard.extend([serialized["id"], invocation_params, metadata.get("ls_model_name")])

    class Named(FakeListChatModel):
        model_name: str = "named"

    heard, model = [], Named(responses=["Hi"])
    model.invoke("Hi", {"callbacks": [Listener()]}, stop=["END"], seed=1)
    serialized, params = as_callbacks_hear(model, {"stop": ["END"], "seed": 1})
    assert heard == [serialized["id"], params, traced_name(model)]
    assert chat_model_class() is BaseChatModel
