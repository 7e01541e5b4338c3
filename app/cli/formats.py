"""Reports for machines: JSON, GitHub annotations and SARIF."""

from __future__ import annotations

import hashlib
import os
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from textwrap import shorten
from urllib.parse import quote

from decispec.spec.errors import Finding, printable
from decispec.verify.report import Report
from decispec.verify.rules import all_rules

Reports = Mapping[Path, Report]
_LONGEST_DESCRIPTION = 1000  # GitHub's limit, in characters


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
    """With every property that GitHub's "SARIF support for code scanning" lists as required."""
    rules = [
        {
            "id": rule.code,
            "shortDescription": {"text": rule.explanation.partition("\n")[0]},
            "fullDescription": {"text": shorten(rule.explanation, _LONGEST_DESCRIPTION)},
            "help": {"text": rule.explanation, "markdown": rule.explanation},
            "defaultConfiguration": {"level": rule.severity},
        }
        for rule in all_rules().values()
    ]
    run = {
        "tool": {"driver": {"name": "decispec", "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": [
            _sarif_result(path, finding, fingerprint)
            for path, report in reports.items()
            for finding, fingerprint in zip(report.findings, _fingerprints(path, report), strict=True)
        ],
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}


def _fingerprints(path: Path, report: Report) -> Iterator[str]:
    """They hold no line number, so that an alert stays the same one when lines are added above it."""
    seen: Counter[str] = Counter()
    for finding in report.findings:
        identity = ascii((path.as_posix(), finding.code, finding.path))
        seen[identity] += 1
        yield f"{hashlib.sha256(identity.encode()).hexdigest()[:16]}:{seen[identity]}"


def _sarif_result(path: Path, finding: Finding, fingerprint: str) -> dict[str, object]:
    line, column = finding.line or 1, finding.column or 1
    end = max(column, len((finding.source_line or "").rstrip())) + 1  # just past the end of the line
    text = f"{finding.message}. Fix: {finding.hint}"
    location = {
        "artifactLocation": {"uri": path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))},
        "region": {"startLine": line, "startColumn": column, "endLine": line, "endColumn": end},
    }
    result: dict[str, object] = {
        "ruleId": finding.code,
        "level": finding.severity,
        "message": {"text": text.replace("{", "{{").replace("}", "}}")},  # single braces mark placeholders
        "locations": [{"physicalLocation": location}],
        "partialFingerprints": {"primaryLocationLineHash": fingerprint},
    }
    if finding.witness:
        result["properties"] = {"witness": finding.witness}
    return result
