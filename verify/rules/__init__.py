"""Every rule. Importing a module registers its rules, in the order of the reference."""

import importlib

from decispec.verify.registry import RULES, Rule, Stage

for _module in (
    "form",
    "fit",
    "policies",
    "outputs",
    "losses",
    "examples",
    "deployed",
    "training",
    "scoring",
    "scores",
    "transforms",
    "arrangement",
    "calibration",
    "reuse",
    "truth",
):
    importlib.import_module(f"{__name__}.{_module}")


def all_rules() -> dict[str, Rule]:
    return dict(RULES)


def in_stage(stage: Stage) -> list[Rule]:
    return [rule for rule in RULES.values() if rule.stage == stage]
