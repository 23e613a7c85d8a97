# mirt's scores, effect sizes, Q3 and RMSD at given parameters, for each case in a JSON file.
suppressMessages(library(mirt))

at_parameters <- function(case, fit) {
  data <- as.data.frame(case$scores)
  type <- if (case$model == "grm") "graded" else "gpcm"
  table <- multipleGroup(data, 1, case$group, itemtype = type, pars = "values")
  for (g in 1:2) {
    own <- table$group == c("A", "B")[g]
    table$value[own & table$name == "a1"] <- fit$slopes[g, ]
    table$value[own & grepl("^d[1-9]", table$name)] <- fit$d[g, ]
    table$value[own & table$name == "MEAN_1"] <- fit$means[g]
    table$value[own & table$name == "COV_11"] <- fit$variances[g]
  }
  multipleGroup(data, 1, case$group, itemtype = type, pars = table, TOL = NaN, verbose = FALSE)
}

over_focal <- function(groups, fit, items) {
  theta <- matrix(seq(-9, 9, by = 0.002) * sqrt(fit$variances[2]) + fit$means[2])
  weights <- dnorm(theta, fit$means[2], sqrt(fit$variances[2]))
  curves <- lapply(groups, expected.test, Theta = theta, which.items = items, mins = FALSE)
  gap <- curves[[2]] - curves[[1]]
  c(signed = weighted.mean(gap, weights), unsigned = weighted.mean(abs(gap), weights))
}

wald_tests <- function(case) {
  data <- as.data.frame(case$scores)
  ties <- c(names(data)[1:3], "free_means", "free_var")
  # The default grid, on +-6, would cut the focal group short.
  model <- multipleGroup(
    data, 1, case$group,
    invariance = ties, SE = TRUE, TOL = 1e-7, quadpts = 101, technical = list(theta_lim = c(-10, 10)), verbose = FALSE
  )
  tests <- DIF(model, c("a1", "d"), items2test = 4:7, Wald = TRUE, verbose = FALSE)
  list(chi2 = tests$W, p = tests$p, holm = p.adjust(tests$p, "holm"), bh = p.adjust(tests$p, "BH"))
}

answer <- function(case) {
  anchored <- at_parameters(case, case$anchored)
  configural <- at_parameters(case, case$configural)
  quantiles <- qnorm(ppoints(sum(case$group == "B")), case$anchored$means[2], sqrt(case$anchored$variances[2]))
  sample <- empirical_ES(anchored, matrix(quantiles))
  groups <- lapply(1:2, extract.group, x = anchored)
  effects <- sapply(c(as.list(4:7), list(1:7)), over_focal, groups = groups, fit = case$anchored)
  list(
    scores = unname(fscores(anchored, full.scores.SE = TRUE, quadpts = 201, theta_lim = c(-12, 12))),
    signed = effects["signed", ],
    unsigned = effects["unsigned", ],
    sids = sample$SIDS[4:7],
    uids = sample$UIDS[4:7],
    totals = empirical_ES(anchored, matrix(quantiles), DIF = FALSE)$Value[1:3],
    q3 = unname(lapply(
      residuals(configural, type = "Q3", quadpts = 201, theta_lim = c(-12, 12)),
      function(q3) t(q3)[lower.tri(q3)]
    )),
    rmsd = unname(lapply(RMSD_DIF(configural), function(table) sqrt(rowMeans(as.matrix(table)^2, na.rm = TRUE)))),
    wald = if (case$model == "2pl") wald_tests(case)
  )
}

cases <- jsonlite::fromJSON(commandArgs(TRUE), simplifyDataFrame = FALSE)
cat(jsonlite::toJSON(lapply(cases, answer), digits = NA))
