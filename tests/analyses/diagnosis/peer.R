# mirt's M2 or C2, or lavaan's fit measures, of the global models, for each CSV file and model on the command line.
suppressMessages({
  library(mirt)
  library(lavaan)
})

by_mirt <- function(data, model) {
  type <- c("2pl" = "2PL", grm = "graded", gpcm = "gpcm")[[model]]
  ties <- list("", c("slopes", "free_var"), c("slopes", "intercepts", "free_var", "free_means"))
  sizes <- table(data$group)
  lapply(ties, function(tied) {
    fit <- multipleGroup(data[-1], 1, data$group, itemtype = type, invariance = tied, TOL = 1e-5, verbose = FALSE)
    found <- M2(fit, type = "C2")
    srmr <- weighted.mean(unlist(found[grep("SRMSR", names(found))]), sizes)
    c(found$M2, found$df, found$RMSEA, found$RMSEA_5, found$RMSEA_95, found$CFI, srmr, logLik(fit))
  })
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

cases <- matrix(commandArgs(TRUE), nrow = 2)
answers <- apply(cases, 2, function(case) {
  data <- read.csv(case[1])
  if (case[2] == "linear") by_lavaan(data) else by_mirt(data, case[2])
}, simplify = FALSE)
cat(jsonlite::toJSON(answers, digits = NA))
