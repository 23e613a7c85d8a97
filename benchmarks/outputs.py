"""How long the report and the folder take, and how large they are:  python -m benchmarks.outputs

The analyses are done beforehand, so that only drawing and writing are timed.
"""

import tempfile
from functools import partial
from pathlib import Path

import dif_anchor as da
from benchmarks.evidence import table
from benchmarks.timing import duration, timed
from dif_anchor.report.extras import complete
from dif_anchor.simulation import Design, generate
from dif_anchor.threads import one_blas_thread


def rows(scratch):
    for size in (3, 6, 25):
        responses = generate(Design(set_sizes=(size,) * 4), seed=1).responses
        result, page, folder = da.analyze(responses), Path(scratch, "report.html"), Path(scratch, str(size))
        wishes = dict.fromkeys(("sweep", "bootstrap", "rivals", "diagnosis"), True)
        further = complete(result.record, responses, wishes, resampling={"n_resamples": 10, "progress": False})
        result.plot()  # So that loading matplotlib is not timed.
        report, _ = timed(partial(result.report, page, **further))
        export, _ = timed(partial(result.export, folder, **further))
        megabytes = page.stat().st_size / 1e6
        yield 4 * size, duration(report), f"{megabytes:.2f} MB", duration(export)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, one_blas_thread():
        print(table(("Items", "`report`", "Its size", "`export`"), rows(scratch)))
