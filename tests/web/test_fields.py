"""The input form shows a conversation's last message as text, in whatever form the run holds it."""

import pytest
from langchain_core.messages import HumanMessage
from streamlit.testing.v1 import AppTest


def form(message):
    import streamlit as st

    from loopscope.model.fields import Field
    from loopscope.web.fields import field_widgets

    field = Field("messages", "json", "list", False, None, (), "", None)
    st.session_state.read = field_widgets([field], {"messages": [message]}, "input", "messages")()


@pytest.mark.parametrize(
    "saying",
    [str, lambda text: ["user", text], lambda text: HumanMessage(text, name="customer")],
    ids=["a text", "a pair", "an object, as a DeltaChannel leaves it"],
)
def test_a_message_is_edited_as_text_and_keeps_its_form(saying):
    page = AppTest.from_function(form, args=(saying("Hi"),), default_timeout=30).run()
    assert page.text_area[0].value == "Hi"
    page.text_area[0].set_value("Bye").run()
    assert page.session_state.read == {"messages": [saying("Bye")]}
