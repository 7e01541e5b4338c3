"""Reports for machines: JSON, GitHub annotations and SARIF."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from urllib.parse import quote

from decispec.spec.errors import Finding, printable
from decispec.verify.report import Report
from decispec.verify.rules import all_rules

Reports = Mapping[Path, Report]


def as_json(report: Report) -> dict[str, object]:
    findings = [asdict(finding) for finding in report.findings]
    for finding in findings:
        del finding["source_line"]
    return {"ok": report.ok, "findings": findings, "notes": report.notes}


def as_github(reports: Reports) -> Iterator[str]:
    """A workflow command of GitHub Actions for each finding."""
    for path, report in reports.items():
        for finding in report.findings:
            properties = {"file": path, "line": finding.line, "col": finding.column, "title": finding.code}
            where = ",".join(f"{key}={_escaped(str(value), also=':,')}" for key, value in properties.items() if value)
            message = _escaped(f"{finding.message}\nfix: {finding.hint}")
            yield printable(f"::{finding.severity} {where}::{message}")


def _escaped(text: str, also: str = "") -> str:
    special = "%\r\n" + also
    return "".join(f"%{ord(character):02X}" if character in special else character for character in text)


def as_sarif(reports: Reports) -> dict[str, object]:
    rules = [
        {
            "id": rule.code,
            "shortDescription": {"text": rule.explanation.partition("\n")[0]},
            "help": {"text": rule.explanation, "markdown": rule.explanation},
            "defaultConfiguration": {"level": rule.severity},
        }
        for rule in all_rules().values()
    ]
    run = {
        "tool": {"driver": {"name": "decispec", "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": [_sarif_result(path, finding) for path, report in reports.items() for finding in report.findings],
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}


def _sarif_result(path: Path, finding: Finding) -> dict[str, object]:
    text = f"{finding.message}. Fix: {finding.hint}"
    location = {
        "artifactLocation": {"uri": path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))},
        "region": {"startLine": finding.line or 1, "startColumn": finding.column or 1},
    }
    result: dict[str, object] = {
        "ruleId": finding.code,
        "level": finding.severity,
        "message": {"text": text.replace("{", "{{").replace("}", "}}")},  # single braces mark placeholders
        "locations": [{"physicalLocation": location}],
    }
    if finding.witness:
        result["properties"] = {"witness": finding.witness}
    return result
