# For each case in a JSON file: mirt's M2 or C2, from the given starts of the global models, or lavaan's fit measures.
suppressMessages({
  library(mirt)
  library(lavaan)
})

by_mirt <- function(data, model, fits) {
  type <- c("2pl" = "2PL", grm = "graded")[[model]]
  ties <- list("", c("slopes", "free_var"), c("slopes", "intercepts", "free_var", "free_means"))
  Map(function(tied, fit) {
    build <- function(...) multipleGroup(data[-1], 1, data$group, itemtype = type, invariance = tied, ...)
    values <- build(pars = "values")
    for (g in 1:2) {
      own <- values$group == c("A", "B")[g]
      values$value[own & values$name == "a1"] <- fit$slopes[g, ]
      values$value[own & grepl("^d($|[1-9])", values$name)] <- fit$d[g, ]
      values$value[own & values$name == "MEAN_1"] <- fit$means[g]
      values$value[own & values$name == "COV_11"] <- fit$variances[g]
    }
    fitted <- build(pars = values, TOL = 1e-5, verbose = FALSE)
    found <- M2(fitted, type = "C2", calcNull = identical(tied, ""))
    srmr <- weighted.mean(unlist(found[grep("SRMSR", names(found))]), table(data$group))
    c(found$M2, found$df, found$RMSEA, found$RMSEA_5, found$RMSEA_95, max(found$CFI, 0), srmr, logLik(fitted))
  }, ties, fits)
}

by_lavaan <- function(data) {
  items <- names(data)[-1]
  ties <- c("loadings", "intercepts", "residuals")
  wanted <- c("chisq", "df", "rmsea", "rmsea.ci.lower", "rmsea.ci.upper", "cfi", "srmr", "logl")
  lapply(0:3, function(count) {
    model <- paste("f =~", paste(items, collapse = " + "))
    fit <- cfa(model, data, group = "group", group.equal = ties[seq_len(count)], missing = "ml")
    as.numeric(fitMeasures(fit, wanted))
  })
}

answers <- lapply(jsonlite::fromJSON(commandArgs(TRUE), simplifyDataFrame = FALSE), function(case) {
  data <- read.csv(text = case$data)
  if (case$model == "linear") by_lavaan(data) else by_mirt(data, case$model, case$fits)
})
cat(jsonlite::toJSON(answers, digits = NA))
