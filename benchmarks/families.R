# One anchored 3PL fit in mirt or TAM, or one linear fit in lavaan, at their defaults.
# Prints processor seconds, the log-likelihood and the focal mean.
#   Rscript families.R mirt|TAM|lavaan data.csv N_ANCHORS
arguments <- commandArgs(TRUE)
data <- read.csv(arguments[2])
scores <- data[startsWith(names(data), "q")]
anchor <- names(scores)[seq_len(as.integer(arguments[3]))]
others <- setdiff(names(scores), anchor)
group <- factor(data$group)
invisible(loadNamespace(arguments[1]))

with_mirt <- function() {
  all <- sprintf("1-%d", ncol(scores))
  model <- mirt::mirt.model(sprintf("F = %s\nCONSTRAINB = (%s, g)\nPRIOR [A] = (%s, g, norm, -1.386, 1)", all, all, all))
  fit <- mirt::multipleGroup(scores, model, group, itemtype = "3PL", invariance = c(anchor, "free_means", "free_var"),
                             verbose = FALSE)
  c(mirt::extract.mirt(fit, "logLik"), mirt::coef(fit, simplify = TRUE)$B$means)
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
  c(-fit$deviance / 2, fit$beta[2])
}

with_lavaan <- function() {
  fit <- lavaan::cfa(paste("trait =~", paste(names(scores), collapse = " + ")), data.frame(scale(scores), group),
                     group = "group", std.lv = TRUE, estimator = "MLR", test = "standard",
                     missing = if (anyNA(scores)) "ml" else "listwise", group.equal = c("loadings", "intercepts"),
                     group.partial = c(paste("trait =~", others), paste(others, "~ 1")))
  c(fit@loglik$loglik, lavaan::coef(fit)[["trait~1.g2"]])
}

time <- system.time(found <- switch(arguments[1], mirt = with_mirt(), TAM = with_tam(), lavaan = with_lavaan()))
cat("\n", time[["user.self"]] + time[["sys.self"]], sprintf("%.3f", found))
