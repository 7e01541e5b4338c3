"""What a check returns."""

from __future__ import annotations

from dataclasses import dataclass
from html import escape

from decispec.spec.errors import Finding, printable


@dataclass(frozen=True)
class Report:
    """`findings` holds the errors and warnings; `notes` what was proved, assumed or skipped."""

    findings: list[Finding]
    notes: list[str]

    @property
    def ok(self) -> bool:
        return all(finding.severity != "error" for finding in self.findings)

    @property
    def summary(self) -> str:
        errors = sum(finding.severity == "error" for finding in self.findings)
        counts = (errors, "error"), (len(self.findings) - errors, "warning")
        found = ", ".join(f"{count} {word}{'s' * (count != 1)}" for count, word in counts if count)
        return ("ok" if self.ok else "rejected") + (f": {found}" if found else "")

    def __str__(self) -> str:
        return "\n".join([*map(str, self.findings), *(f"note: {printable(note)}" for note in self.notes), self.summary])

    def _repr_html_(self) -> str:
        rows = "".join(
            f"<tr><td>{f.severity}</td><td><code>{f.code}</code></td><td><code>{escape(f.place)}</code></td>"
            f"<td style='text-align:left'>{escape(f.message)}<br><em>fix: {escape(f.hint)}</em></td></tr>"
            for f in self.findings
        )
        notes = "".join(f"<li>{escape(note)}</li>" for note in self.notes)
        return f"<p><strong>{self.summary}</strong></p><table>{rows}</table><ul>{notes}</ul>"
