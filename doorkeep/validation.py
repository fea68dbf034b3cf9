"""msgspec's validation errors as sentences.

msgspec quotes the offending field or value. These sentences are built from the schema alone, so
they are safe to send back to a caller and to print for a setting that holds a misplaced secret.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache, reduce
from operator import getitem
from typing import Any

import msgspec
from msgspec import inspect as kinds

_LOCATION = re.compile(r"(?s)(?P<problem>.*) - at (?:`key` in )?`\$(?P<path>.*)`")
_INDEX = re.compile(r"\[(\d{1,7}|\.\.\.)\]")
_NAMED_FIELD = re.compile(r"(?s)Object (contains unknown|missing required) field `(.*)`")
# Too plain to be a secret or markup.
_PLAIN_NAME = re.compile(r"(?=.{1,40}\Z)[a-z]{1,16}(_[a-z]{1,16}|[A-Z][a-z]{1,15}){0,4}")
_MAX_NAMES_LISTED = 24
# Unlike `str.isprintable`, this lets in the joiners that Persian and emoji need.
_LINE_BREAKING = r"\x00-\x1f\x7f-\x9f\u2028\u2029"


class Invalid(ValueError):
    """Raised by a Struct's `__post_init__`. `field` is one of its own fields."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field} {problem}")


def rule(text: str) -> msgspec.Meta:
    """An annotation that completes "must be ...", where the type's bounds would not explain it."""
    return msgspec.Meta(extra={"rule": text})


def one_line(max_length: int) -> msgspec.Meta:
    """An annotation for a line of text that is not blank."""
    pattern = rf"^[^{_LINE_BREAKING}]*[^\s{_LINE_BREAKING}][^{_LINE_BREAKING}]*\Z"
    wording = rule(f"one line of 1 to {max_length} characters")
    return msgspec.Meta(max_length=max_length, pattern=pattern, extra=wording.extra)


def is_valid(text: str, schema: Any) -> bool:
    """For text from a command line or a program, which unlike JSON can hold lone surrogates."""
    try:
        msgspec.convert(text.encode().decode(), schema)
    except (msgspec.ValidationError, UnicodeEncodeError):
        return False
    return True


def explain(
    error: msgspec.ValidationError,
    schema: Any,
    whole: str,
    value: object,
    *,
    name_unknown: bool = False,
) -> str:
    """The place and the rule that was broken. `whole` names the top level, such as "the body".

    `value` is what was validated, or its JSON. It tells which member of a tagged union applies.
    `name_unknown` repeats an unknown field's name, if it is a few short words of letters.
    """
    problem, path = _split(error)
    lookup = _Lookup(value)
    place, keys, expected = _follow(_type_info(schema), path, lookup)
    prefix = f"{place}." if place else ""
    if isinstance(error.__cause__, Invalid):
        return f"{prefix}{error.__cause__}"
    if named := _NAMED_FIELD.fullmatch(problem):
        names = list(_fields(expected))
        if named[1] == "missing required" and named[2] in names:
            return f"{prefix}{named[2]} is required"
        lacks = _lacking(expected, lookup.find(keys)) if len(names) > _MAX_NAMES_LISTED else []
        if lacks:  # The likeliest cause is a misspelt name, which so long a list would hide.
            return f"{place or whole} has an unknown field, and lacks {_listed(lacks, 'and')}"
        name = f", {named[2]}" if name_unknown and _PLAIN_NAME.fullmatch(named[2]) else ""
        return f"{place or whole} has an unknown field{name}; it takes only {_listed(names, 'and')}"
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


def _structs(kind: kinds.Type) -> list[kinds.StructType]:
    return [choice for choice in _choices(kind) if isinstance(choice, kinds.StructType)]


def _fields(kind: kinds.Type) -> dict[str, kinds.Type]:
    """By their names in JSON, with the tag. In a union, a field takes any of its types."""
    structs = _structs(kind)
    types: defaultdict[str, list[kinds.Type]] = defaultdict(list)
    if structs and structs[0].tag_field:
        tags: Any = tuple(struct.tag for struct in structs)
        types[structs[0].tag_field].append(kinds.LiteralType(tags))
    for struct in structs:
        for field in struct.fields:
            types[field.encode_name].append(field.type)
    return {name: kinds.UnionType(tuple(members)) for name, members in types.items()}


def _lacking(kind: kinds.Type, sent: object) -> list[str]:
    fields = [field for struct in _structs(kind) for field in struct.fields if field.required]
    names = (field.encode_name for field in fields)
    return [name for name in names if name not in sent] if isinstance(sent, dict) else []


class _Lookup:
    """Finds places in the value. JSON is parsed only if that turns out to be necessary."""

    def __init__(self, value: object) -> None:
        self._value = value

    def find(self, keys: Sequence[str | int]) -> Any:
        try:
            if isinstance(self._value, bytes):
                self._value = msgspec.json.decode(self._value)
            return reduce(getitem, keys, self._value)  # type: ignore[arg-type]
        except (ValueError, LookupError, TypeError, RecursionError):
            return None


def _follow(
    kind: kinds.Type, path: str, lookup: _Lookup
) -> tuple[str, list[str | int], kinds.Type]:
    """Walk msgspec's path for as long as the schema knows it."""
    walked, keys = 0, list[str | int]()
    while step := _step(kind := _narrowed(kind, keys, lookup), path[walked:]):
        length, key, kind = step
        walked += length
        keys.append(key)
    return path[:walked].removeprefix("."), keys, kind


def _narrowed(kind: kinds.Type, keys: Sequence[str | int], lookup: _Lookup) -> kinds.Type:
    """msgspec's path does not say which member of a tagged union it went through."""
    structs = _structs(kind)
    if len(structs) < 2 or not structs[0].tag_field:
        return kind
    tag = lookup.find([*keys, structs[0].tag_field])
    return next((struct for struct in structs if struct.tag == tag), kind)


def _step(kind: kinds.Type, path: str) -> tuple[int, str | int, kinds.Type] | None:
    if index := _INDEX.match(path):
        key = int(index[1]) if index[1].isdigit() else index[1]
        for choice in _choices(kind):
            if isinstance(choice, kinds.CollectionType):
                return index.end(), key, choice.item_type
            if isinstance(choice, kinds.TupleType) and key in range(len(choice.item_types)):
                return index.end(), key, choice.item_types[int(key)]
            if isinstance(choice, kinds.DictType):
                return index.end(), key, choice.value_type
    # Feature names may hold dots and brackets, so the longest name that fits is the right one.
    fields = _fields(kind)
    name = max((name for name in fields if path.startswith(f".{name}")), key=len, default=None)
    return None if name is None else (len(name) + 1, name, fields[name])


def _describe(kind: kinds.Type) -> str:
    match kind:
        case kinds.Metadata():
            return str((kind.extra or {}).get("rule") or _describe(kind.type))
        case kinds.UnionType():
            members = [member for member in kind.types if not isinstance(member, kinds.NoneType)]
            return " or ".join(dict.fromkeys(map(_describe, members or kind.types)))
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
