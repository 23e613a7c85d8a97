"""The works that a methods text may cite."""

import re

from dif_anchor.model.families import FAMILIES

WORKS = {
    "Xu & von Davier, 2008": "Xu, X., & von Davier, M. (2008). *Fitting the structured general diagnostic model to "
    "NAEP data* (Research Report RR-08-27). Educational Testing Service.",
    "Asparouhov & Muthén, 2014": "Asparouhov, T., & Muthén, B. (2014). Multiple-group factor analysis alignment. "
    "*Structural Equation Modeling, 21*(4), 495-508.",
    "Bechger & Maris, 2015": "Bechger, T. M., & Maris, G. (2015). A statistical test for differential item pair "
    "functioning. *Psychometrika, 80*(2), 317-340.",
    "Belzak & Bauer, 2020": "Belzak, W. C. M., & Bauer, D. J. (2020). Improving the assessment of measurement "
    "invariance: Using regularization to select anchor items and identify differential item functioning. "
    "*Psychological Methods, 25*(6), 673-690.",
    "Chalmers, 2012": "Chalmers, R. P. (2012). mirt: A multidimensional item response theory package for the R "
    "environment. *Journal of Statistical Software, 48*(6), 1-29.",
    "Kopf et al., 2015": "Kopf, J., Zeileis, A., & Strobl, C. (2015). Anchor selection strategies for DIF analysis: "
    "Review, assessment, and new approaches. *Educational and Psychological Measurement, 75*(1), 22-56.",
    "Meade, 2010": "Meade, A. W. (2010). A taxonomy of effect size measures for the differential functioning of items "
    "and scales. *Journal of Applied Psychology, 95*, 728-743.",
    "Pohl & Schulze, 2020": "Pohl, S., & Schulze, D. (2020). Assessing group comparisons or change over time under "
    "measurement non-invariance: The cluster approach for nonuniform DIF. *Psychological Test and Assessment "
    "Modeling, 62*(2), 281-303.",
    "Strobl et al., 2021": "Strobl, C., Kopf, J., Kohler, L., von Oertzen, T., & Zeileis, A. (2021). Anchor point "
    "selection: Scale alignment based on an inequality criterion. *Applied Psychological Measurement, 45*(3), 214-230.",
    "Wang & Song, 2011": "Wang, H., & Song, M. (2011). Ckmeans.1d.dp: Optimal k-means clustering in one dimension by "
    "dynamic programming. *The R Journal, 3*(2), 29-33.",
    "Yen, 1984": "Yen, W. M. (1984). Effects of local item dependence on the fit and equating performance of the "
    "three-parameter logistic model. *Applied Psychological Measurement, 8*, 125-145.",
    "Benjamini & Hochberg, 1995": "Benjamini, Y., & Hochberg, Y. (1995). Controlling the false discovery rate: A "
    "practical and powerful approach to multiple testing. *Journal of the Royal Statistical Society, Series B, 57*(1), "
    "289-300.",
    "Haebara, 1980": "Haebara, T. (1980). Equating logistic ability scales by a weighted least squares method. "
    "*Japanese Psychological Research, 22*(3), 144-149.",
    "Holland & Thayer, 1988": "Holland, P. W., & Thayer, D. T. (1988). Differential item performance and the "
    "Mantel-Haenszel procedure. In H. Wainer & H. I. Braun (Eds.), *Test validity* (pp. 129-145). Erlbaum.",
    "Holm, 1979": "Holm, S. (1979). A simple sequentially rejective multiple test procedure. *Scandinavian Journal of "
    "Statistics, 6*(2), 65-70.",
    "Rao & Scott, 1984": "Rao, J. N. K., & Scott, A. J. (1984). On chi-squared tests for multiway contingency tables "
    "with cell proportions estimated from survey data. *The Annals of Statistics, 12*(1), 46-60.",
    "Simes, 1986": "Simes, R. J. (1986). An improved Bonferroni procedure for multiple tests of significance. "
    "*Biometrika, 73*(3), 751-754.",
    "Stocking & Lord, 1983": "Stocking, M. L., & Lord, F. M. (1983). Developing a common metric in item response "
    "theory. *Applied Psychological Measurement, 7*(2), 201-210.",
}


def cited_in(text: str) -> list[str]:
    works = WORKS | {family.citation: family.work for family in FAMILIES.values()}
    return sorted(re.sub(r"(?<=\d)-(?=\d)", "\u2013", work) for citation, work in works.items() if citation in text)
