"""The base model and the scalar types of the language."""

import math
import numbers
import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, TypeAlias, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    GetJsonSchemaHandler,
    SerializerFunctionWrapHandler,
    Tag,
    WithJsonSchema,
    model_serializer,
    model_validator,
)

LARGEST = 1e150  # sums and products of two such numbers stay finite
NULLS = ("", "~", "null", "Null", "NULL")
T = TypeVar("T")

# A field takes any sequence or mapping, and holds a tuple or a dict. Type checkers are told what it takes.
if TYPE_CHECKING:
    Many: TypeAlias = Sequence[T]
    Pair: TypeAlias = Sequence[T]
else:
    Many = tuple[T, ...]
    Pair = tuple[T, T]


class Plain(str):
    """An unquoted scalar as it was written. The field that receives it decides what it is."""

    __slots__ = ()


@dataclass(frozen=True)
class UnknownKey:
    """Stands in for the value of an unknown key, so that the error can name the known ones."""

    known: tuple[str, ...]


def is_null(value: object) -> bool:
    return value is None or (isinstance(value, Plain) and value in NULLS)


def describe(value: object) -> str:
    if isinstance(value, Mapping):
        return "a mapping"
    if isinstance(value, list | tuple):
        return "a list"
    return "nothing" if value is None or value == "" else f"{str(value)[:60]!r}"


def to_label(value: object) -> str:
    if not isinstance(value, str | numbers.Real) or value == "":
        raise ValueError(f"expected a name, found {describe(value)}")
    label = str(value)
    try:
        label.encode()
    except UnicodeEncodeError:
        raise ValueError(f"{describe(label)} holds half of a surrogate pair, which is not text") from None
    return label


def to_float(value: object) -> float:
    """Read any number, the infinite ones and NaN too."""
    if isinstance(value, str) and value.lstrip("+-").lower() in (".inf", ".nan"):
        value = value.replace(".", "")
    if not isinstance(value, bool):
        try:
            return float(value)  # type: ignore[arg-type]
        except (TypeError, ValueError, OverflowError):
            pass
    raise ValueError(f"expected a number, found {describe(value)}")


def to_number(value: object) -> float:
    number = to_float(value)
    if not abs(number) <= LARGEST:
        raise ValueError(f"expected a finite number of at most {LARGEST:g} in size, found {number}")
    return number


def _to_potential(value: object) -> float:
    return -math.inf if to_float(value) == -math.inf else to_number(value)


def _to_count(value: object) -> int:
    number = to_number(value)
    if not number.is_integer() or not 0 <= number <= 1e12:
        raise ValueError(f"expected a whole number from 0 to 1e12, found {describe(value)}")
    return int(number)


def _to_flag(value: object) -> bool:
    if str(value).lower() not in ("true", "false"):
        raise ValueError(f"expected true or false, found {describe(value)}")
    return str(value).lower() == "true"


def _known_version(value: object) -> int:
    if to_number(value) != 1:
        raise ValueError(f"this release reads format version 1, not {value}")
    return 1


def ordered(value: object) -> object:
    if isinstance(value, set | frozenset):
        raise ValueError("a set has no order; give a list")
    return value


def told_apart(names: Sequence[object]) -> list[str]:
    """A model may have two classes of one name. Each then gets its column's index, as in `crane (134)`."""
    labels = [to_label(name) for name in names]
    uses = Counter(labels)
    return [label if uses[label] == 1 else f"{label} ({i})" for i, label in enumerate(labels)]


def _by_id(pairs: Sequence[tuple[object, object]]) -> list[object] | None:
    """The names of (id, name) pairs in the order of their ids, if those are 0, 1, 2, ..."""
    names = {str(index): name for index, name in pairs}
    ids = [str(i) for i in range(len(pairs))]
    return [names[index] for index in ids] if set(names) == set(ids) else None


def in_id_order(value: object) -> object:
    """The names in a mapping from ids to names, or from names to ids. Anything else is returned as it is."""
    if not isinstance(value, Mapping):
        return value
    from_ids = _by_id(list(value.items()))
    to_ids = _by_id([(index, name) for name, index in value.items()])
    if from_ids and to_ids and told_apart(from_ids) != told_apart(to_ids):
        # Names that are numbers. The ids are the side that is not text; unquoted in a spec, that cannot be told.
        sides = {type(item) for item in value.values()}, {type(key) for key in value}
        if sides not in (({str}, {str}), ({str}, {int}), ({int}, {str})):
            raise ValueError("either side of this mapping could be the ids; give a list of the names")
        from_ids = from_ids if sides[0] == {str} else None
    names = from_ids or to_ids
    if not names:
        raise ValueError("expected a list, or a mapping between names and the ids 0, 1, 2, ...")
    return told_apart(names)


def one_or_many(value: object) -> object:
    return (value,) if isinstance(value, str | numbers.Real) else value


def _distinct_keys(value: object) -> object:
    if isinstance(value, Mapping) and len({str(key) for key in value}) < len(value):
        raise ValueError("a name is given twice, as a number and as text")
    return value


def shape_of(value: object) -> str:
    if isinstance(value, Mapping):
        return "<mapping>"
    return "<list>" if isinstance(value, list | tuple) else "<scalar>"


def either(expected: str) -> Discriminator:
    """Choose a union's member by the value's shape, so that one mistake gives one error."""
    return Discriminator(shape_of, custom_error_type="shape", custom_error_message=f"expected {expected}")


class Also:
    """Adds to the JSON Schema a form that is rewritten before the field sees it."""

    def __init__(self, *forms: dict[str, Any]) -> None:
        self.forms = forms

    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        return {"anyOf": [handler(schema), *self.forms]}


class OrOne:
    """Adds to the JSON Schema of a list that one item may stand for it."""

    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        many = handler(schema)
        return {"anyOf": [many, many["items"]]}


class Distinct:
    """Adds to the JSON Schema that no name is repeated. It can say so only of text: to it, 1.1 is 1.10."""

    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        return handler(schema) | {"if": {"items": {"type": "string"}}, "then": {"uniqueItems": True}}


NAME = {"type": ["string", "number", "boolean"], "minLength": 1}
_ID = r"^(0|[1-9]\d*)$"
_OR_BY_ID = Also(
    {"type": "object", "required": ["0"], "propertyNames": {"pattern": _ID}, "additionalProperties": NAME},
    {
        "type": "object",
        "not": {"additionalProperties": {"not": {"enum": [0, "0"]}}},  # some name has the id 0
        "additionalProperties": {"type": ["integer", "string"], "minimum": 0, "pattern": _ID},
    },
)
OR_FILE = Also(
    {
        "type": "object",
        "properties": {"file": {"type": "string", "description": "A path, relative to the spec."}},
        "required": ["file"],
        "additionalProperties": False,
    }
)
_MINUS_INFINITY: tuple[dict[str, Any], ...] = (
    {"type": "string", "pattern": r"^-(\.?[iI][nN][fF]|[iI]nfinity|INFINITY)$"},
    {"type": "number", "exclusiveMaximum": -sys.float_info.max},  # JSON has no way to write it
)

Label = Annotated[str, BeforeValidator(to_label), WithJsonSchema(NAME)]
Number = Annotated[float, BeforeValidator(to_number)]
Positive = Annotated[float, Field(gt=0), BeforeValidator(to_number)]
NonNegative = Annotated[float, Field(ge=0), BeforeValidator(to_number)]
Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(to_number)]
Potential = Annotated[float, BeforeValidator(_to_potential), Also(*_MINUS_INFINITY)]
Whole = Annotated[int, Field(ge=0, le=10**12), BeforeValidator(_to_count)]
Flag = Annotated[bool, BeforeValidator(_to_flag)]
Names = Annotated[Many[Label], Field(min_length=1), BeforeValidator(ordered)]
Labels = Annotated[Names, Distinct(), BeforeValidator(in_id_order), _OR_BY_ID, OR_FILE]
AnyLabels = Annotated[Many[Label], Distinct(), BeforeValidator(in_id_order), _OR_BY_ID, OR_FILE]  # maybe none
Mentions = Annotated[Many[Label], BeforeValidator(one_or_many), OrOne()]
SomeMentions = Annotated[Many[Label], Field(min_length=1), BeforeValidator(one_or_many), OrOne()]
Version = Annotated[Literal[1], BeforeValidator(_known_version)]

if TYPE_CHECKING:
    ByName: TypeAlias = Mapping[str, T]
else:
    ByName = Annotated[dict[Label, T], BeforeValidator(_distinct_keys)]
Vector = Annotated[
    Annotated[Many[T], Tag("<list>")] | Annotated[ByName[T], Tag("<mapping>")],
    either("a list, or a mapping by name"),
]
PerLabel = Annotated[
    Annotated[T, Tag("<scalar>")] | Annotated[ByName[T], Tag("<mapping>")],
    either("a number, or a mapping from each label to a number"),
]


def in_order(vector: Sequence[T] | Mapping[str, T], names: Sequence[str]) -> list[T]:
    """The entries of a list or a mapping, in the order of the names."""
    return [vector[name] for name in names] if isinstance(vector, Mapping) else list(vector)


def for_each(value: T | Mapping[str, T], names: Sequence[str]) -> list[T]:
    """One value for each name, from a mapping or from one value for all."""
    return [value[name] for name in names] if isinstance(value, Mapping) else [value] * len(names)


def entries(vector: Sequence[T] | Mapping[str, T]) -> Iterable[tuple[str | int, T]]:
    """Each entry of a list or a mapping, with its key."""
    return vector.items() if isinstance(vector, Mapping) else enumerate(vector)


class Model(BaseModel):
    """A frozen section of a spec. It pickles as its plain data, so that a later release can validate it afresh."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        populate_by_name=True,
        use_attribute_docstrings=True,
        ser_json_inf_nan="strings",
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _prepare(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        fields = {info.alias or name: info for name, info in cls.model_fields.items()}
        prepared: dict[str, Any] = {}
        for key, value in data.items():
            info = fields.get(key) or cls.model_fields.get(key)
            # `positive: null` names the label "null"; elsewhere an unquoted null is no value.
            unset = value is None or (is_null(value) and key not in ("positive", "label"))
            if info is None:
                prepared[str(key)] = UnknownKey(tuple(fields))
            elif info.is_required() or not unset:
                prepared[key] = value
        return prepared

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """Without what was cached from the original, which an update would make stale."""
        copy = super().model_copy(update=update, deep=deep)
        for cached in set(vars(copy)) - set(type(self).model_fields):
            del vars(copy)[cached]
        return copy

    @model_serializer(mode="wrap")
    def _as_written(self, dump: SerializerFunctionWrapHandler) -> Any:
        fields = type(self).model_fields
        required = {key for key, info in fields.items() if info.is_required()}
        return {
            (fields[key].alias or key) if key in fields else key: value
            for key, value in dump(self).items()
            if value is not None or key in required
        }

    def stated(self) -> dict[str, Any]:
        """Its plain data, without the defaults that it left unsaid."""
        return self.model_dump(exclude_unset=True)

    def __getstate__(self) -> dict[str, Any]:
        return {"data": self.stated()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "data" in state:
            data = state["data"]
        else:  # release 0.1.0 pickled the attributes, cached ones among them
            data = {key: state["__dict__"][key] for key in state["__pydantic_fields_set__"]}
        BaseModel.__setstate__(self, BaseModel.__getstate__(self.model_validate(data)))
