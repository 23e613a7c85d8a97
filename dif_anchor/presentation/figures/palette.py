"""The colours and markers that figures and pages share. A page needs them without matplotlib."""

INK, MUTED, FAINT, PALE = "#22272e", "#5f6771", "#b9bfc7", "#eceef1"
# Okabe and Ito's colours for colour-blind readers, then three of Tol's; black is for "all items".
# With 9 colours and 7 markers 63 clusters look different, and every figure also writes their numbers.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#882255", "#999933", "#332288")
_MARKERS = "osD^vPX"


def cluster_style(number: int) -> tuple[str, str]:
    """The colour and marker of a cluster, the same in every figure."""
    return _COLOURS[(number - 1) % len(_COLOURS)], _MARKERS[(number - 1) % len(_MARKERS)]
