# One anchored 3PL fit in mirt or TAM, or one linear fit in lavaan, at their defaults.
# Prints processor seconds and the log-likelihood, which is NaN if the fit was stopped after PATIENCE seconds.
#   Rscript families.R mirt|TAM|lavaan data.csv N_ANCHORS PATIENCE
arguments <- commandArgs(TRUE)
data <- read.csv(arguments[2])
scores <- data[startsWith(names(data), "q")]
anchor <- names(scores)[seq_len(as.integer(arguments[3]))]
others <- setdiff(names(scores), anchor)
group <- factor(data$group)
invisible(loadNamespace(arguments[1]))

with_mirt <- function() {
  all <- sprintf("1-%d", ncol(scores))
  model <- mirt::mirt.model(gsub("ALL", all, "F = ALL\nCONSTRAINB = (ALL, g)\nPRIOR [A] = (ALL, g, norm, -1.386, 1)"))
  fit <- mirt::multipleGroup(scores, model, group, itemtype = "3PL", invariance = c(anchor, "free_means", "free_var"),
                             verbose = FALSE)
  mirt::extract.mirt(fit, "logLik")
}

# TAM ties every item, so each group gets its own copy of the items outside the anchor. The copies share their c,
# under a beta prior of about the same spread.
with_tam <- function() {
  copies <- lapply(levels(group), function(own) as.matrix(scores[others]) + ifelse(group == own, 0, NA))
  all <- cbind(as.matrix(scores[anchor]), do.call(cbind, copies))
  colnames(all) <- paste0("item", seq_len(ncol(all)))
  shared <- match(c(anchor, rep(others, nlevels(group))), names(scores))
  fit <- TAM::tam.mml.3pl(all, group = as.integer(group), est.guess = shared, guess = rep(0.2, ncol(all)),
                          guess.prior = matrix(c(1.5, 5), ncol(all), 2, byrow = TRUE), verbose = FALSE)
  -fit$deviance / 2
}

with_lavaan <- function() {
  fit <- lavaan::cfa(paste("trait =~", paste(names(scores), collapse = " + ")), data.frame(scale(scores), group),
                     group = "group", std.lv = TRUE, estimator = "MLR", test = "standard",
                     missing = if (anyNA(scores)) "ml" else "listwise", group.equal = c("loadings", "intercepts"),
                     group.partial = c(paste("trait =~", others), paste(others, "~ 1")))
  fit@loglik$loglik
}

run <- function() {
  setTimeLimit(cpu = as.numeric(arguments[4]), transient = TRUE)
  tryCatch(switch(arguments[1], mirt = with_mirt(), TAM = with_tam(), lavaan = with_lavaan()),
           error = function(error) if (grepl("CPU time limit", conditionMessage(error))) NaN else stop(error))
}
time <- system.time(found <- run())
cat("\n", time[["user.self"]] + time[["sys.self"]], sprintf("%.3f", found))
