# TAM's 2PL fit of a chain in which each column is tied across the forms that have it.
frame <- read.csv(commandArgs(TRUE))
fit <- TAM::tam.mml.2pl(
  frame[names(frame) != "form"], group = as.integer(factor(frame$form)), verbose = FALSE,
  control = list(nodes = seq(-6, 7, len = 41), conv = 1e-6, convD = 1e-6, convM = 1e-6, maxiter = 3000)
)
variances <- as.vector(tapply(fit$variance, frame$form, mean))
cat(jsonlite::toJSON(list(mean_difference = fit$beta[-1], variance_ratio = variances[-1]), digits = NA))
