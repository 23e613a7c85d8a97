"""The choices and defaults of all analyses. Imports nothing, so that the command's help can show them at once."""

SLOPE_THRESHOLD = 0.2
INTERCEPT_THRESHOLD = 0.4
INTERCEPT_RULES = ("paper", "difficulty", "supplement", "measurement_invariance")
RULES_WITH_TIED_ITEM = ("paper", "supplement")
SWEEP_SLOPE_THRESHOLDS = (0.1, 0.2, 0.3, 0.4)
SWEEP_INTERCEPT_THRESHOLDS = (0.2, 0.4, 0.6, 0.8)
ADJUSTMENTS = {"holm": "Holm", "bh": "Benjamini and Hochberg"}
RMSD_THRESHOLD = 0.12
Q3_THRESHOLD = 0.2
SCORING_METHODS = ("eap", "wle")
LANGUAGES = ("mirt", "lavaan")
