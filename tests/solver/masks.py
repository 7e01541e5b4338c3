"""Random masks for `allowed=`, and what each admits by the plain definition: no part that it marks false."""

from dataclasses import replace

import decispec


def _shape(spec, row):
    """That of the row's utilities."""
    if spec.traits.has_one_true_label:
        return (len(spec.output.names if spec.form != "leaf" else spec.output.labels),)
    return (len(spec.output.labels),) if spec.form in ("subset", "shortlist") else row.shape


def _cells(spec, output):
    names = list(spec.output.names)
    if spec.is_single:
        return [(names.index(output),)]
    if spec.form in ("subset", "shortlist", "node_set", "multilabel_node_set"):
        return [(names.index(name),) for name in output]
    if spec.form == "spans":
        return [(start, end - start - 1, names.index(label)) for start, end, label in output]
    if spec.form == "tree":
        return [(word, arc[0], names.index(arc[1])) if names else (word, arc) for word, arc in enumerate(output, 1)]
    return [(slot, names.index(name)) for slot, name in enumerate(output) if name is not None]


def masked(case, rng):
    """The case with only the outputs that its masks admit, and the masks."""
    spec = decispec.load(case.spec)
    masks = [rng.random(_shape(spec, row)) < 0.75 for row in case.scores]
    totals = [
        [(total, output) for total, output in pairs if all(mask[cell] for cell in _cells(spec, output))]
        for mask, pairs in zip(masks, case.totals, strict=True)
    ]
    return replace(case, totals=totals), masks
