"""How kinds are listed and looked up. A kind that nothing answers for is an error, and never a default."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Annotated, Any, Generic, TypeVar, get_args

from pydantic import ConfigDict, Field, GetCoreSchemaHandler
from pydantic_core import CoreSchema

from decispec.spec.errors import DecispecError
from decispec.spec.fields import Model

T = TypeVar("T")
Answer = TypeVar("Answer")


class UnknownKindError(DecispecError):
    """Nothing is registered for a kind, so nothing is decided or proved about it."""


def _refuse_unanswered(answer: object) -> None:
    if inspect.isabstract(answer):
        missing = ", ".join(sorted(vars(answer)["__abstractmethods__"]))
        raise TypeError(f"{answer} does not answer: {missing}")


def _require_kind(schema: dict[str, Any]) -> None:
    """In Python the class tells the kind. A file has to name it."""
    schema["properties"]["kind"].pop("default", None)
    required = {"kind", *schema.get("required", ())}
    schema["required"] = [key for key in schema["properties"] if key in required]


class Kind(Model):
    """A model that its `kind` tells from the others that may stand in its place."""

    model_config = ConfigDict(json_schema_extra=_require_kind)

    if TYPE_CHECKING:

        @property
        def kind(self) -> str: ...

    def model_post_init(self, context: object) -> None:
        self.model_fields_set.add("kind")  # choosing the class states it


class OneOf:
    """Annotates a field with the models that it may hold."""

    def __init__(self, *models: type[Kind]) -> None:
        self.models: list[type[Kind]] = []
        for model in models:
            self.add(model)

    def add(self, model: type[Kind]) -> None:
        _refuse_unanswered(model)
        self.models.append(model)

    @property
    def kinds(self) -> list[str]:
        return [kind for model in self.models for kind in get_args(model.model_fields["kind"].annotation)]

    def __get_pydantic_core_schema__(self, source: object, handler: GetCoreSchemaHandler) -> CoreSchema:
        union = functools.reduce(operator.or_, self.models)
        return handler.generate_schema(Annotated[union, Field(discriminator="kind")])


class Registry(Generic[T]):
    """What answers for each kind, in one of the layers above the language.

    Where the answer differs by output space, it is registered `on` a class of space, and the nearest class wins.
    """

    def __init__(self, what: str) -> None:
        self._what = what
        self._answers: dict[tuple[str, type], Any] = {}

    def register(self, *kinds: str, on: type = object) -> Callable[[Answer], Answer]:
        def add(answer: Answer) -> Answer:
            _refuse_unanswered(answer)
            for kind in kinds:
                self._answers[kind, on] = answer
            return answer

        return add

    def find(self, kind: str, on: type = object) -> T:
        for base in on.__mro__:
            if (kind, base) in self._answers:
                answer: T = self._answers[kind, base]
                return answer
        where = "" if on is object else f" on a {on.__name__}"
        raise UnknownKindError(f"no {self._what} is registered for {kind!r}{where}")

    def require(self, kinds: Iterable[str]) -> None:
        """Called at import, so that a kind which was left out is found before any row is."""
        registered = {kind for kind, _ in self._answers}
        for kind in kinds:
            if kind not in registered:
                raise UnknownKindError(f"no {self._what} is registered for {kind!r}")
