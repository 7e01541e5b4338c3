"""From a file, a dict or a model to a spec, with every fault of form found in one pass."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from decispec.spec.errors import Fault, Finding, KeyPath, SpecError, dotted, suggest
from decispec.spec.fields import Model, Plain, UnknownKey, describe, is_null
from decispec.spec.heads import SHARED_KEYS, HeadSpec, JointSpec, misplaced
from decispec.spec.loading.includes import include_files
from decispec.spec.loading.tables.encoding import decode_text
from decispec.spec.model import Spec
from decispec.spec.scores import Calibration
from decispec.spec.source import MAX_BYTES, MAX_DEPTH, MAX_VALUES, Source
from decispec.spec.taxonomy import edges_from

SpecLike = Spec | Mapping[str, Any] | str | os.PathLike[str]
MAX_FAULTS = 100
_WHY_REQUIRED = {
    "decispec": "start the spec with `decispec: 1`",
    "rows": "say what the rows of the table are: `rows: actions` or `rows: labels`",
    "roots": "add `roots: one` or `roots: many`",
    "cover": "say which side must be fully matched: rows, columns, both or none",
    "predict": "add `predict: leaf`, `node` or `node_set`",
    "empty": "say what F is when the decision and the truth are both empty: `empty: 1` or `empty: 0`",
}
_EXPECTED = {"tuple_type": "a list", "dict_type": "a mapping", "model_type": "a mapping"}
_EXPECTED["model_attributes_type"] = "a mapping with a `kind`"


def load(source: SpecLike) -> Spec:
    """Read a spec from a YAML, JSON or TOML file, or from a dict. Raises SpecError if it is malformed."""
    spec, findings = read(source)
    if spec is None or findings:
        raise SpecError(findings)
    return spec


def read(
    given: SpecLike,
    calibration: Calibration | None = None,
    with_policy: bool = True,
    heads: Collection[str] | None = None,
) -> tuple[Spec | None, list[Finding]]:
    """As much of the spec as is well formed, and the faults of the rest. Raises only OSError.

    A `calibration` takes the place of the spec's own, whose file need not exist yet. Nor need a policy that is
    left out. Of several heads, those named in `heads` get the calibration, or else all.
    """
    if isinstance(given, Spec):
        # A copy in any case: a table by name is a dict, and may have been changed in place.
        given = given.replace() if with_policy else given.replace(policy=None)
        if calibration is not None:
            given = given.with_calibration(calibration, heads)
        return given, [given.finding("invalid-spec", "error", fault) for fault in given.faults()]
    try:
        if isinstance(given, str | os.PathLike):
            source = read_source(Path(given))
            data, findings = source.parse()
        else:
            source, data, findings = Source(), given, []
        if not isinstance(data, Mapping):
            raise source.refusal(f"a spec is a mapping; found {describe(data)}", _WHY_REQUIRED["decispec"])
        data = _Copier(source).copy(data, ())
    except SpecError as error:
        return None, list(error.findings)
    data.pop("$schema", None)
    if not with_policy:
        data.pop("policy", None)
    if calibration is not None:
        _put_calibration(data, calibration, heads)
    has_heads = "heads" in data
    faults = _prepare_heads(data, source) if has_heads else include_files(data, source)
    spec = _validate(JointSpec if has_heads else Spec, data, faults)
    if spec is not None:
        spec._source = source
        lost = {fault.keys[0] for fault in faults if fault.keys} - set(data)
        if has_heads or not lost & {"inputs", "params"}:  # without them, every formula would seem to be at fault
            faults += spec.faults()
    return spec, findings + [source.finding("invalid-spec", "error", fault) for fault in faults[:MAX_FAULTS]]


def _put_calibration(data: dict[str, Any], calibration: Calibration, names: Collection[str] | None) -> None:
    heads = data["heads"] if isinstance(data.get("heads"), dict) else {}
    for each in (data, *(head for name, head in heads.items() if names is None or name in names)):
        if isinstance(each, dict) and isinstance(each.get("scores"), dict):
            each["scores"]["calibration"] = calibration.stated()


def _prepare_heads(data: dict[str, Any], source: Source) -> list[Fault]:
    """Bring in each head's files, and take out the keys of a spec with one output that stand in the wrong place."""
    wrong = [key for key in data if key in Spec.model_fields and key not in SHARED_KEYS]
    faults = [misplaced(key) for key in wrong if not is_null(data.pop(key))]
    heads = data["heads"] if isinstance(data["heads"], dict) else {}
    for name, head in heads.items():
        if isinstance(head, dict):
            at = ("heads", str(name))
            wrong = [key for key in head if key in JointSpec.model_fields and key not in HeadSpec.model_fields]
            faults += [misplaced(key, at) for key in wrong if not is_null(head.pop(key))]
            faults += [replace(fault, keys=(*at, *fault.keys)) for fault in include_files(head, source)]
    return faults


def read_source(path: Path) -> Source:
    with path.open("rb") as file:
        raw = file.read(MAX_BYTES + 1)
    if len(raw) > MAX_BYTES:
        raise Source(str(path)).refusal(
            f"a spec has at most {MAX_BYTES >> 20} MiB", "move large tables to files, with `{file: PATH}`"
        )
    try:
        return Source(str(path), re.sub(r"\r\n?", "\n", decode_text(raw)))
    except UnicodeError as error:
        raise Source(str(path)).refusal(f"the spec is not text: {error}", "save it as UTF-8") from None


class _Copier:
    """Copies data into plain lists and dicts, within the limits, so that the caller's is never changed."""

    def __init__(self, source: Source) -> None:
        self.source, self.values = source, 0

    def copy(self, value: Any, keys: KeyPath, root: object = None) -> Any:
        """`root` is what stands beside the value under that key: a nested hierarchy needs it."""
        if isinstance(value, bool) and self.source.file:
            return Plain(str(value).lower())
        if isinstance(value, Model):
            value = value.stated()
        elif hasattr(value, "tolist"):
            value = value.tolist()
        if keys[-2:] == ("output", "edges") and isinstance(value, Mapping) and set(value) != {"file"}:
            try:
                return edges_from(value, (), self.copy(root, ("output", "root")))
            except ValueError as error:
                raise self.source.refusal(f"{dotted(keys)}: {error}", "mend the nested mapping") from None
        if not isinstance(value, Mapping | list | tuple | range):
            return value
        self.values += len(value)
        if len(keys) > MAX_DEPTH:
            raise self.source.too_deep()
        if self.values > MAX_VALUES:
            raise self.source.refusal(f"a spec has at most {MAX_VALUES:,} values", "use a built-in loss")
        if isinstance(value, Mapping):
            return {key: self.copy(item, (*keys, key), value.get("root")) for key, item in value.items()}
        simple = (float, int, str, Plain)
        return [item if type(item) in simple else self.copy(item, (*keys, i)) for i, item in enumerate(value)]


def _validate(model: type[Spec], data: dict[str, Any], faults: list[Fault]) -> Spec | None:
    """Validate, drop what is at fault, and try again, so that one mistake does not hide the next."""
    unread = [fault.keys for fault in faults]
    for attempt in range(4):
        try:
            return model.model_validate(data)
        except ValidationError as failure:
            errors = failure.errors(include_url=False)
        found = [(error, _fault(error, data)) for error in errors]
        # A list whose only item is at fault is not also too short.
        parents = {fault.keys[:-1] for _, fault in found}
        if attempt == 0:
            faults += [
                fault
                for error, fault in found
                if not any(fault.keys[: len(keys)] == keys for keys in unread)
                and not (error["type"] == "too_short" and fault.keys in parents)
            ]
        for error, fault in found:
            if error["type"] == "extra_forbidden":
                _drop(data, fault.keys)
            elif fault.keys and fault.keys[0] not in ("scores", "output"):
                data.pop(str(fault.keys[0]), None)
        data["decispec"] = 1
    return None


def _drop(data: Any, keys: KeyPath) -> None:
    try:
        for key in keys[:-1]:
            data = data[key]
        del data[keys[-1]]
    except (LookupError, TypeError):  # its section is gone already
        pass


def _keys(error: ErrorDetails, data: Any) -> KeyPath:
    """The error's location, without the tags that pydantic adds for members of unions."""
    keys: list[str | int] = []
    tagged = False
    for step in error["loc"]:
        if isinstance(data, dict) and data.get("kind") == step and not tagged and keys[-1:] != ["scores"]:
            tagged = True
        elif (isinstance(data, dict) and step in data) or (
            isinstance(data, list) and isinstance(step, int) and step < len(data)
        ):
            keys.append(step)
            data, tagged = data[step], False  # type: ignore[index]
    return tuple(keys)


def _fault(error: ErrorDetails, data: Any) -> Fault:
    keys, kind, found, context = _keys(error, data), error["type"], error["input"], error.get("ctx", {})
    last = error["loc"][-1] if error["loc"] else ""
    if isinstance(found, UnknownKey):
        return Fault(keys, f"unknown key {last!r}", suggest(str(last), found.known))
    if kind == "missing" and isinstance(last, str):
        return Fault((*keys, last), f"the key {last!r} is missing", _WHY_REQUIRED.get(last, f"add `{last}`"))
    if kind == "union_tag_not_found":
        return Fault((*keys, "kind"), "the key 'kind' is missing", "add `kind`; it has no default")
    if kind in ("union_tag_invalid", "literal_error"):
        options = re.findall(r"[\w]+", re.sub(r" or ", " ", context.get("expected_tags") or context["expected"]))
        if kind == "union_tag_invalid":
            keys, found = (*keys, "kind"), context["tag"]
        written = f"{found:g}" if isinstance(found, float) else str(found)[:60]
        return Fault(keys, f"{written!r} is not a valid `{keys[-1]}`", suggest(written, options))
    if kind == "string_unicode":
        return Fault(keys, "a key or value here holds half of a surrogate pair, which is not text", "remove it")
    message = error["msg"].removeprefix("Value error, ").replace("Input should be", "expected a number")
    if kind in _EXPECTED:
        message = f"expected {_EXPECTED[kind]}, found {describe(found)}"
    elif kind in ("missing", "too_long"):
        message = "expected a pair"
    elif kind == "too_short":
        message = "expected at least one entry"
    return Fault(keys, message, f"correct `{dotted(keys)}`; `decispec schema` lists what each key takes")
