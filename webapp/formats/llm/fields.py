"""Types of fields that several formats have."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from doorkeep.validation import rule

UNSUPPORTED = rule("left out: it is not supported")
HOSTED = rule("left out: hosted tools are not supported")
STATELESS = rule("left out: nothing is stored, so send the whole conversation")

Unsupported = Annotated[None, UNSUPPORTED]
NoItems = Annotated[list[Any], Meta(max_length=0)]
AnyObject = dict[str, Any]
Probability = Annotated[float, Meta(ge=0, le=1)]
TopK = Annotated[int, Meta(ge=-1, le=2**31 - 1)]
Stop = Annotated[str, Meta(min_length=1, max_length=256)]
Verbosity = Literal["low", "medium", "high"]
ToolName = Annotated[
    str,
    Meta(pattern=r"^[A-Za-z0-9_.:-]{1,128}\Z"),
    rule("up to 128 letters, digits, '_', '-', '.' and ':'"),
]
FunctionType = Annotated[
    Literal["function"], rule('"function": hosted and custom tools are not supported')
]
DirectCallers = Annotated[list[Literal["direct"]] | None, HOSTED]
NotDeferred = Annotated[Literal[False] | None, HOSTED]
