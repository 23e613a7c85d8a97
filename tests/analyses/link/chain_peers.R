# mirt's and TAM's 2PL fits of a chain in which each column is tied across the forms that have it.
frame <- read.csv(commandArgs(TRUE))
scores <- frame[names(frame) != "form"]
model <- mirt::multipleGroup(
  scores, 1, factor(frame$form), invariance = c(names(scores), "free_means", "free_var"),
  TOL = 1e-6, quadpts = 31, technical = list(NCYCLES = 5000), verbose = FALSE
)
moments <- sapply(mirt::coef(model, simplify = TRUE), function(group) c(group$means, group$cov))
tam <- TAM::tam.mml.2pl(
  scores, group = as.integer(factor(frame$form)), verbose = FALSE,
  control = list(nodes = seq(-6, 7, len = 31), conv = 1e-5, convD = 1e-5, maxiter = 2000)
)
answer <- list(
  mirt = list(means = moments[1, ], variances = moments[2, ]),
  tam = list(means = as.vector(tam$beta), variances = as.vector(tapply(tam$variance, frame$form, mean)))
)
cat(jsonlite::toJSON(answer, digits = NA))
