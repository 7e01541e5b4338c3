"""Reports for machines: JSON, GitHub annotations and SARIF."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any
from urllib.parse import quote

from decispec.verify.report import Report
from decispec.verify.rules import all_rules

Reports = Mapping[Path, Report]


def as_json(report: Report) -> dict[str, Any]:
    findings = [{key: value for key, value in asdict(f).items() if key != "source_line"} for f in report.findings]
    return {"ok": report.ok, "findings": findings, "notes": report.notes}


def as_github(reports: Reports) -> Iterator[str]:
    def escaped(text: object, also: str = "") -> str:
        return "".join(f"%{ord(c):02X}" if c in f"%\r\n{also}" else c for c in str(text))

    for path, report in reports.items():
        for f in report.findings:
            places = {"file": path, "line": f.line, "col": f.column, "title": f.code}
            where = ",".join(f"{key}={escaped(value, ':,')}" for key, value in places.items() if value)
            yield f"::{f.severity} {where}::" + escaped(f"{f.message}\nfix: {f.hint}")


def as_sarif(reports: Reports) -> dict[str, Any]:
    rules = [
        {
            "id": rule.code,
            "shortDescription": {"text": rule.explanation.partition("\n")[0]},
            "help": {"text": rule.explanation, "markdown": rule.explanation},
            "defaultConfiguration": {"level": rule.severity},
        }
        for rule in all_rules().values()
    ]
    results = [
        {
            "ruleId": f.code,
            "level": f.severity,
            # In SARIF, braces mark the placeholders of a message.
            "message": {"text": f"{f.message}. Fix: {f.hint}".replace("{", "{{").replace("}", "}}")},
            "locations": [
                {
                    "physicalLocation": {
                        "artifactLocation": {"uri": path.as_uri() if path.is_absolute() else quote(path.as_posix())},
                        "region": {"startLine": f.line or 1, "startColumn": f.column or 1},
                    }
                }
            ],
            **({"properties": {"witness": f.witness}} if f.witness else {}),
        }
        for path, report in reports.items()
        for f in report.findings
    ]
    run = {
        "tool": {"driver": {"name": "decispec", "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": results,
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
