"""Taking an item out of only the groups in which it is broken, so that it still serves the others."""

from dataclasses import replace

import numpy as np

from dif_anchor.arrays import Flags
from dif_anchor.data.responses import NO_RESPONSE, Responses, given
from dif_anchor.data.screening import constant_items
from dif_anchor.notes import Note
from dif_anchor.text import counted, listing


def without_cells(responses: Responses, cells: Flags, reason: str) -> Responses:
    """The same data as if nobody had answered these groups x items.

    An item that would not keep two groups is left as it is. The very same object comes back if nothing changes.
    """
    cells = cells & responses.seen
    cells = cells & ((responses.seen & ~cells).sum(axis=0) > 1)
    if not cells.any():
        return responses
    samples, notes, exclusions = [], list(responses.notes), list(responses.exclusions)
    for sample, emptied in zip(responses.samples, cells, strict=True):
        if emptied.any():
            items = listing(responses.items[item] for item in np.flatnonzero(emptied))
            notes.append(Note("item_unlinked", f"Left {items} out in {sample.label} alone: {reason}."))
            scores = sample.scores.copy(order="K")
            scores[:, emptied] = np.nan if scores.dtype.kind == "f" else NO_RESPONSE
            sample, rows = replace(sample, scores=scores), given(scores).any(axis=1)
            # A group left without anybody is kept as it is, for the calibration to refuse.
            if rows.any() and (dropped := int((~rows).sum())):
                who = f"in {sample.label} who answered only {items}"
                notes.append(Note("rows_dropped", f"Dropped {counted(dropped, 'person')} {who}."))
                exclusions.append((who, dropped))
                sample = sample.take(rows)
        samples.append(sample)
    return replace(responses, samples=tuple(samples), notes=tuple(notes), exclusions=tuple(exclusions))


def without_constant_cells(responses: Responses) -> Responses:
    cells = np.array([constant_items(sample.scores) for sample in responses.samples])
    return without_cells(responses, cells, "all who answered there gave the same answer")
