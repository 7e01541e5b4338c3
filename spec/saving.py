"""Writing a spec's plain data as a file that loads to the same spec."""

from __future__ import annotations

import io
import json
import math
from collections.abc import Mapping
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.representer import SafeRepresenter

from decispec.spec.errors import DecispecError
from decispec.spec.source import MAX_BYTES


def _plain(value: object) -> object:
    """JSON has no infinity, and the loader reads it from text."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(value)
    return str(value) if isinstance(value, str) else value


class _Representer(SafeRepresenter):
    """Only double quotes keep every kind of line break."""

    def represent_text(self, text: str) -> ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", text, style=None if text.isprintable() else '"')


_Representer.add_representer(str, _Representer.represent_text)


def _as_yaml(data: object) -> str:
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.Representer = _Representer
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.width = MAX_BYTES  # a folded line can lose a space
    yaml.dump(data, text)
    return text.getvalue()


def _as_json(data: object) -> str:
    return json.dumps(data, ensure_ascii=False, indent=2) + "\n"


_WRITERS = {".yaml": _as_yaml, ".yml": _as_yaml, ".json": _as_json}


def save(data: Mapping[str, object], path: Path) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise DecispecError(f"cannot write {path}: the extension must be one of {', '.join(_WRITERS)}")
    content = _WRITERS[path.suffix.lower()](_plain(data)).encode()
    if len(content) > MAX_BYTES:
        raise DecispecError(f"cannot write {path}: a spec has at most {MAX_BYTES >> 20} MiB; keep its tables in files")
    path.write_bytes(content)
