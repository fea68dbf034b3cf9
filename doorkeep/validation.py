"""msgspec's validation errors as sentences.

msgspec quotes the offending field or value. These sentences are built from the schema alone, so
they are safe to send back to a caller and to print for a setting that holds a misplaced secret.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import inspect as kinds

_LOCATION = re.compile(r"(?s)(?P<problem>.*) - at (?:`key` in )?`\$(?P<path>.*)`")
_INDEX = re.compile(r"\[(\d{1,7}|\.\.\.)\]")
_NAMED_FIELD = re.compile(r"(?s)Object (contains unknown|missing required) field `(.*)`")
_MAX_NAMES_LISTED = 24


class Invalid(ValueError):
    """Raised by a Struct's `__post_init__`. `field` is one of its own fields."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field} {problem}")


def rule(text: str) -> msgspec.Meta:
    """An annotation that completes "must be ...", where the type's bounds would not explain it."""
    return msgspec.Meta(extra={"rule": text})


def is_one_line(text: str) -> bool:
    """Unlike `str.isprintable`, this lets in the joiners that Persian and emoji need."""
    return not re.search(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]", text)


def explain(error: msgspec.ValidationError, schema: Any, whole: str) -> str:
    """The place and the rule that was broken. `whole` names the top level, such as "the body"."""
    problem, path = _split(error)
    place, expected = _follow(_type_info(schema), path)
    prefix = f"{place}." if place else ""
    if isinstance(error.__cause__, Invalid):
        return f"{prefix}{error.__cause__}"
    if named := _NAMED_FIELD.fullmatch(problem):
        names = [field.encode_name for field in _fields(expected)]
        if named[1] == "missing required" and named[2] in names:
            return f"{prefix}{named[2]} is required"
        return f"{place or whole} has an unknown field; it takes only {_listed(names, 'and')}"
    return f"{place or whole} must be {_describe(expected)}"


def unknown_field(error: msgspec.ValidationError) -> str | None:
    """The sender's own spelling: for the owner's eyes, never for a reply."""
    named = _NAMED_FIELD.fullmatch(_split(error)[0])
    return named[2] if named and named[1] == "contains unknown" else None


def _split(error: msgspec.ValidationError) -> tuple[str, str]:
    located = _LOCATION.fullmatch(str(error))
    return (located["problem"], located["path"]) if located else (str(error), "")


@lru_cache(maxsize=128)
def _type_info(schema: Any) -> kinds.Type:
    return kinds.type_info(schema)


def _choices(kind: kinds.Type) -> list[kinds.Type]:
    if isinstance(kind, kinds.Metadata):
        return _choices(kind.type)
    if isinstance(kind, kinds.UnionType):
        return [choice for member in kind.types for choice in _choices(member)]
    return [kind]


def _fields(kind: kinds.Type) -> list[kinds.Field]:
    structs = [choice for choice in _choices(kind) if isinstance(choice, kinds.StructType)]
    return [field for struct in structs for field in struct.fields]


def _follow(kind: kinds.Type, path: str) -> tuple[str, kinds.Type]:
    """Walk msgspec's path for as long as the schema knows it."""
    walked = 0
    while step := _step(kind, path[walked:]):
        length, kind = step
        walked += length
    return path[:walked].removeprefix("."), kind


def _step(kind: kinds.Type, path: str) -> tuple[int, kinds.Type] | None:
    if index := _INDEX.match(path):
        for choice in _choices(kind):
            if isinstance(choice, kinds.CollectionType):
                return index.end(), choice.item_type
            if isinstance(choice, kinds.DictType):
                return index.end(), choice.value_type
    # Feature names may hold dots and brackets, so the longest name that fits is the right one.
    fitting = [field for field in _fields(kind) if path.startswith(f".{field.encode_name}")]
    field = max(fitting, key=lambda field: len(field.encode_name), default=None)
    return None if field is None else (len(field.encode_name) + 1, field.type)


def _describe(kind: kinds.Type) -> str:
    match kind:
        case kinds.Metadata():
            return str((kind.extra or {}).get("rule") or _describe(kind.type))
        case kinds.UnionType():
            members = [member for member in kind.types if not isinstance(member, kinds.NoneType)]
            return " or ".join(map(_describe, members))
        case kinds.IntType() | kinds.FloatType():
            return _describe_number(kind)
        case kinds.StrType():
            return "a string" + _size(kind.min_length, kind.max_length, "character")
        case kinds.CollectionType():
            return "a list" + _size(kind.min_length, kind.max_length, "item")
        case kinds.LiteralType():
            return _listed([msgspec.json.encode(value).decode() for value in kind.values], "or")
        case kinds.BoolType():
            return "true or false"
        case kinds.StructType() | kinds.DictType():
            return "an object"
    return "null" if isinstance(kind, kinds.NoneType) else "a valid value"


def _describe_number(kind: kinds.IntType | kinds.FloatType) -> str:
    noun = "a whole number" if isinstance(kind, kinds.IntType) else "a finite number"
    if kind.ge is not None and kind.le is not None:
        return f"{noun} from {kind.ge} to {kind.le}"
    bounds = {"at least": kind.ge, "above": kind.gt, "at most": kind.le, "below": kind.lt}
    stated = " and ".join(f"{word} {value}" for word, value in bounds.items() if value is not None)
    return f"{noun}, {stated}" if stated else noun


def _size(least: int | None, most: int | None, unit: str) -> str:
    units = unit if (most or least) == 1 else f"{unit}s"
    if most is None:
        return f" of at least {least} {units}" if least else ""
    if least == most:
        return f" of exactly {most} {units}"
    return f" of {least} to {most} {units}" if least else f" of at most {most} {units}"


def _listed(names: Sequence[str], conjunction: str) -> str:
    if len(names) > _MAX_NAMES_LISTED:
        return f"{', '.join(names[:3])} {conjunction} {len(names) - 3} more"
    return f"{', '.join(names[:-1])} {conjunction} {names[-1]}" if names[1:] else "".join(names)
