"""Format 2 of saved results: every part that a file holds, with its name and type.

A released format never changes. The classes here stand apart from the records that results use, which
`conversion.py` matches with them by the names of their fields. A record with a field that is not listed here cannot
be saved, so nothing is lost in silence, and a renamed field cannot change the file.

A field that format 1 lacks needs a default here, or a value from `upgrade.py`.
"""

from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, Struct

Count: TypeAlias = Annotated[int, Meta(ge=0, lt=10**15)]
Number: TypeAlias = float | None
"""null stands for a missing or infinite number."""
Vector: TypeAlias = list[Number]
Matrix: TypeAlias = list[Vector]
Array3: TypeAlias = list[Matrix]
Array4: TypeAlias = list[Array3]


class Saved(Struct, kw_only=True, forbid_unknown_fields=True):
    pass


class SavedWithNotes(Saved, kw_only=True):
    notes: list[str]
    note_codes: list[str]
    """The code of each of `notes`."""


# What all results are made from


class SavedProvenance(Saved):
    package_version: str
    backend: str
    backend_version: str
    exact: bool
    data_sha256: str


class SavedCovariate(Saved):
    name: str
    origin: float
    step: float
    lowest: float
    highest: float
    degree: Count = 1


class SavedDataset(Saved):
    groups: list[str]
    samples: list[str]
    persons: list[Count]
    items: list[str]
    categories: list[list[int]]
    category_scores: list[list[Count]]
    calibrated: list[str]
    owners: list[Count]
    answered: list[list[Count]]
    score_sums: list[list[int | float]]
    exclusions: list[tuple[str, Count]]
    domains: list[tuple[str, str]]
    design: str
    covariate: SavedCovariate | None
    guessing: list[tuple[str, float]] = []
    scales: list[tuple[str, float, float]] = []
    group_column: str = ""


class SavedDesignEffects(Saved):
    mean: Number
    df: Number
    denominator_df: Number


class SavedShape(Saved):
    block: Literal["floor_logit", "skewness"]
    values: Vector
    variances: Vector
    with_reference: Vector
    df: Vector
    comparison_df: Vector


class SavedCurve(Saved):
    coefficients: Vector
    covariance: Matrix
    df: float | None


class SavedEstimates(Saved):
    slopes: Matrix
    intercepts: Matrix
    means: Vector
    variances: Vector
    item_covariances: Array4
    moment_covariances: Array3
    d: Matrix
    d_errors: Matrix
    log_likelihood: Number
    n_parameters: Count
    design_df: Count | None
    wald: Number
    design_effects: SavedDesignEffects | None = None
    group_df: Vector = []
    comparison_df: Vector = []
    further: dict[str, Matrix] = {}
    further_errors: dict[str, Matrix] = {}
    log_prior: float = 0.0
    shape: SavedShape | None = None
    curve: SavedCurve | None = None


class SavedCovariance(Saved):
    """Between groups g and h it is `left[g] @ right[h].T`, and within a group that plus `blocks[g]`."""

    blocks: Array3
    left: Array3
    right: Array3


class SavedBank(SavedWithNotes):
    groups: list[str]
    items: list[str]
    owners: list[Count]
    slopes: Matrix
    slope_errors: Matrix
    forms: list[Literal["intercept", "difficulty", "d"]]
    values: Matrix
    errors: Matrix
    guessing: Matrix
    means: Vector
    variances: Vector
    model: str | None
    testlets: list[tuple[str, str]]


class SavedCheck(Saved):
    name: Literal["guessing", "floor", "skew", "dimensions", "curve"]
    failed: bool
    p_value: Number
    groups: list[str]
    scales: list[list[str]]


# analyze


class SavedCriterion(Saved):
    threshold: float | None
    n_clusters: Count | None
    significance: float | None


class SavedSettings(Saved):
    model: str
    slopes: SavedCriterion
    intercepts: SavedCriterion
    intercept_rule: str
    tied_items: list[str]
    tie_all_slopes: bool = False


class SavedTest(Saved):
    chi2: float
    df: Count
    p_value: float


class SavedMargin(Saved):
    lower: float
    upper: Number


class SavedSlopeCluster(Saved):
    items: list[str]
    slope_dif: Matrix
    intercept_dif: Matrix
    tied_item: str | None
    failed: bool
    test: SavedTest | None


class SavedAnchor(Saved):
    items: list[str]
    estimates: SavedEstimates | None
    test: SavedTest | None


class SavedConfiguralCovariance(Saved):
    """`factor` serves as both `left` and `right`."""

    blocks: Array3
    factor: Array3


class SavedCellwiseFit(SavedWithNotes):
    data: SavedDataset
    fit: SavedEstimates
    covariance: SavedCovariance | None


class SavedAnalysis(SavedWithNotes):
    settings: SavedSettings
    provenance: SavedProvenance
    data: SavedDataset
    clusters: dict[str, list[str]]
    left_out: dict[str, str]
    slope_clusters: list[SavedSlopeCluster]
    cluster_tests: list[SavedTest | None]
    margins: tuple[SavedMargin | None, SavedMargin | None]
    fits: dict[str, SavedEstimates | None]
    configural_covariance: SavedConfiguralCovariance | None
    checks: list[SavedCheck] = []
    cellwise: list[SavedCellwiseFit] = []


# analyze_pairs, sweep and validate


class SavedPairs(Saved):
    records: dict[str, SavedAnalysis]
    failures: list[str]


class SavedSweepPoint(SavedWithNotes):
    thresholds: tuple[float, float]
    steps: list[SavedSlopeCluster]
    anchors: list[Count]
    margins: tuple[SavedMargin | None, SavedMargin | None]
    left_out: list[tuple[str, str]]


class SavedSweep(Saved):
    first: SavedAnalysis
    anchors: list[SavedAnchor]
    points: list[SavedSweepPoint]


class SavedResult(Saved):
    record: SavedAnalysis


class SavedValidation(Saved):
    results: tuple[SavedResult, SavedResult]
    seconds: tuple[float, float]


# fit_anchored


class SavedAnchoring(SavedWithNotes):
    model: str
    provenance: SavedProvenance
    data: SavedDataset
    anchor: list[str]
    fit: SavedEstimates
    covariance: SavedCovariance | None
    boundary_weights: Vector
    bank: SavedBank | None = None
    free: list[tuple[str, str]] = []
    tie_all_slopes: bool = False
    checks: list[SavedCheck] = []


class SavedAnchored(Saved):
    record: SavedAnchoring
    adjust: Literal["holm", "bh"]


# bootstrap


class SavedResampling(SavedWithNotes):
    analysis: SavedAnalysis
    n_resamples: Count
    seed: int
    scheme: str
    numbers: list[Count]
    labels: list[list[Count]]
    differences: Array3
    failures: list[tuple[Count, str]]


class SavedBootstrap(Saved):
    record: SavedResampling


# compare_anchors


class SavedRival(Saved):
    method: str
    anchor: SavedAnchor
    cluster: Count | None
    n_in_cluster: Count
    comparison: Array3 | None = None


class SavedRivalry(SavedWithNotes):
    analysis: SavedAnalysis
    rivals: list[SavedRival]
    forward_ranking: str


class SavedRivals(Saved):
    record: SavedRivalry


# link


class SavedAnswer(Saved):
    assumption: str
    n_items: list[Count]
    comparisons: Array3
    means: Matrix
    ranks: Matrix
    contrasts: Array3


class SavedItemSet(Saved):
    items: list[str]
    comparison: Matrix
    apart: bool


class SavedCellFindings(Saved):
    sets: list[list[Count]]
    in_largest: Matrix
    slope_dif: Matrix
    slope_dif_se: Matrix
    logit_dif: Matrix
    logit_dif_se: Matrix


class SavedChainLink(Saved):
    groups: list[str]
    items: list[str]
    answers: list[SavedAnswer]
    sets: list[SavedItemSet]
    cells: SavedCellFindings
    scatter: float
    p_value: Number


class SavedClosure(Saved):
    assumption: str
    mean_gaps: Matrix
    log_sd_gaps: Matrix
    p_values: Vector
    p_value: Number
    further_sd: float


class SavedChain(Saved):
    links: list[SavedChainLink]
    loops: list[list[str]]
    closures: list[SavedClosure]


class SavedFindings(SavedWithNotes):
    groups: list[str]
    items: list[str]
    answers: list[SavedAnswer]
    sets: list[SavedItemSet]
    cells: SavedCellFindings
    scatter: float
    p_value: Number
    trusted: list[str]
    chain: SavedChain | None


class SavedLinkRecord(SavedWithNotes):
    model: str
    provenance: SavedProvenance
    data: SavedDataset
    findings: SavedFindings
    uneven: list[tuple[str, str]]
    testlets: list[tuple[str, str]]
    seed: int
    parameters: Matrix
    bank: SavedBank | None
    checks: list[SavedCheck]
    shape: SavedShape | None = None
    curves: list[SavedCurve] = []


class SavedLinking(Saved):
    record: SavedLinkRecord


# review


class SavedItemGaps(Saved):
    means: Vector
    sds: Vector
    shifts: Vector
    shift_errors: Vector
    shift_p_values: Vector
    shapes: Vector
    shape_p_values: Vector
    log_slope_ratios: Vector
    log_slope_ratio_errors: Vector
    signed_effects: Vector
    unsigned_effects: Vector


class SavedMantelHaenszel(Saved):
    log_odds_ratios: Vector
    errors: Vector
    p_values: Vector


class SavedFocalReview(Saved):
    group: Count
    items: list[Count]
    in_anchor: list[bool]
    chances_outside: Vector
    contested: bool
    gaps: SavedItemGaps
    mantel_haenszel: SavedMantelHaenszel


class SavedObserved(Saved):
    mean_scores: Matrix
    band_traits: Array3
    band_scores: Array3


class SavedReviewRecord(SavedWithNotes):
    model: str
    provenance: SavedProvenance
    data: SavedDataset
    fit: SavedEstimates
    anchor: list[str]
    focal: list[SavedFocalReview]
    observed: SavedObserved
    seed: int
    checks: list[SavedCheck]


class SavedReview(Saved):
    record: SavedReviewRecord


# diagnose


class SavedItemPairs(Saved):
    first: list[Count]
    second: list[Count]
    persons: list[Count]
    q3: Vector
    correlations: Vector
    dependent: list[bool]


class SavedGroupCheck(Saved):
    label: str
    items: list[Count]
    answered: list[Count]
    rmsd: Vector
    pairs: SavedItemPairs


class SavedFitIndices(Saved):
    statistic: Number
    statistic_df: Number
    statistic_p_value: Number
    rmsea: Number
    rmsea_lower: Number
    rmsea_upper: Number
    cfi: Number
    srmr: Number
    chi2: Number
    df: Number
    p_value: Number


class SavedDiagnostics(SavedWithNotes):
    model: str
    provenance: SavedProvenance
    data: SavedDataset
    rmsd_threshold: float
    q3_threshold: float
    groups: list[SavedGroupCheck]
    fit: Annotated[list[SavedFitIndices], Meta(min_length=3, max_length=4)]
    checks: list[SavedCheck]


class SavedDiagnosis(Saved):
    record: SavedDiagnostics


KINDS: dict[str, type[Saved]] = {
    "analysis": SavedAnalysis,
    "pairs": SavedPairs,
    "sweep": SavedSweep,
    "validation": SavedValidation,
    "review": SavedReview,
    "anchored": SavedAnchored,
    "bootstrap": SavedBootstrap,
    "rivals": SavedRivals,
    "linking": SavedLinking,
    "diagnosis": SavedDiagnosis,
}
"""By a file's `kind`, what its `contents` are. Those of an analysis stand at the top level, as in format 1."""
