"""The parts of LangGraph's serializer that let each object in a value be dealt with by itself."""

from langgraph.checkpoint.serde import jsonplus

OPTIONS = jsonplus._option
pack_object = jsonplus._msgpack_default
BY_KEYWORDS, BY_POSITION = jsonplus.EXT_CONSTRUCTOR_KW_ARGS, jsonplus.EXT_CONSTRUCTOR_POS_ARGS
BY_ONE_ARGUMENT, MODEL = jsonplus.EXT_CONSTRUCTOR_SINGLE_ARG, jsonplus.EXT_PYDANTIC_V2
SNAPSHOT: int = getattr(jsonplus, "EXT_DELTA_SNAPSHOT", -1)  # from 1.2
