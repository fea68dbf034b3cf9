"""The protocol's JSON objects. `parameters` are free-form, so unknown ones are let by."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Raw, Struct, field

from doorkeep.validation import rule

Datatype = Literal[
    "BOOL",
    "UINT8",
    "UINT16",
    "UINT32",
    "UINT64",
    "INT8",
    "INT16",
    "INT32",
    "INT64",
    "FP16",
    "FP32",
    "FP64",
    "BYTES",
]

Size = Annotated[int, Meta(ge=0, le=2**31)]
Shape = Annotated[
    list[Size], Meta(min_length=1, max_length=2), rule("[rows, columns], or [rows] for one column")
]
# Parsed only once the datatype is known, and the shape is within the model's bounds.
Data = Annotated[
    Raw, Meta(description="Row by row, flat or nested.", extra_json_schema={"type": "array"})
]
# Triton's, for extensions that change what a tensor means.
Unsupported = Annotated[None, rule("left out: this service does not have that extension")]
# MLServer's others, such as base64, stand for values that a string only encodes.
ContentType = Literal["np", "pd", "str", "pd_json"]


class InputParameters(Struct):
    binary_data_size: Size | None = None
    content_type: ContentType | None = None
    shared_memory_region: Unsupported = None


class InputTensor(Struct, forbid_unknown_fields=True):
    name: str
    shape: Shape
    datatype: Datatype
    data: Data = field(default_factory=Raw)
    parameters: InputParameters | None = None


class OutputParameters(Struct):
    binary_data: bool | None = None
    classification: Unsupported = None
    shared_memory_region: Unsupported = None


class RequestedOutput(Struct, forbid_unknown_fields=True):
    name: str
    parameters: OutputParameters | None = None


class InferenceParameters(Struct):
    binary_data_output: bool = False
    content_type: ContentType | None = None
    missing_string: (
        Annotated[str, Meta(description="In a BYTES tensor, this stands for a missing value.")]
        | None
    ) = None


class InferenceRequest(Struct, forbid_unknown_fields=True):
    inputs: Annotated[list[InputTensor], Meta(min_length=1)]
    outputs: Annotated[list[RequestedOutput], Meta(max_length=2)] | None = None
    id: Annotated[str, Meta(max_length=256)] | None = None
    parameters: InferenceParameters | None = None
    model_name: Annotated[str, Meta(description="KServe's client adds it. The path decides.")] = ""


class BinaryData(Struct):
    binary_data_size: int


class OutputTensor(Struct, omit_defaults=True):
    name: str
    shape: list[int]
    datatype: Datatype
    # Raw, where it is written straight from an array.
    data: list[Any] | None = None
    parameters: BinaryData | None = None


class ReplyParameters(Struct):
    """Parameters cannot be lists, so `unseen` is the JSON of the list that the route gives."""

    unseen: str


class InferenceReply(Struct, omit_defaults=True):
    model_name: str
    model_version: str
    id: str
    outputs: list[OutputTensor]
    parameters: ReplyParameters | None = None


class TensorMetadata(Struct):
    name: str
    datatype: Datatype
    shape: list[int]


class ModelMetadata(Struct):
    name: str
    versions: list[str]
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]
