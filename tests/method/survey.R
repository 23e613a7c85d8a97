# The errors of a Rasch mean difference, anchored on three of four items, by R's survey package.
suppressMessages(library(survey))
data <- read.csv(commandArgs(TRUE)[1])
focal <- data$group == "B"
pattern <- 1 + as.matrix(data[paste0("q", 0:3)]) %*% 2^(0:3) + 16 * focal
patterns <- as.matrix(expand.grid(rep(list(0:1), 4)))
z <- seq(-7, 7, by = 0.25)

log_chances <- function(intercepts, mean, sd) {
  logits <- outer(-intercepts, mean + sd * z, "+")
  given_z <- patterns %*% plogis(logits, log.p = TRUE) + (1 - patterns) %*% plogis(-logits, log.p = TRUE)
  log(exp(given_z) %*% dnorm(z) * 0.25)
}
each_pattern <- function(p) c(log_chances(p[2:5], 0, p[7]), log_chances(p[c(2:4, 6)], p[1], p[8]))
scores <- function(p) apply(1e-5 * diag(8), 1, function(move) (each_pattern(p + move) - each_pattern(p - move)) / 2e-5)
rescaled <- function(w) w / ave(w, focal)
fit <- function(w, start, hessian = FALSE) {
  counts <- tapply(rescaled(w), factor(pattern, 1:32), sum, default = 0)
  optim(start, function(p) -sum(counts * each_pattern(p)), function(p) -drop(c(counts) %*% scores(p)),
        method = "BFGS", hessian = hessian, control = list(reltol = 1e-14, maxit = 1000))
}
by_replicates <- function(design) as.numeric(SE(withReplicates(design, function(w, data) fit(w, full$par)$par[1])))

full <- fit(data$w, c(rep(0, 6), 1, 1), hessian = TRUE)
data$influence <- (scores(full$par) %*% solve(full$hessian))[pattern, 1]
linearised <- function(ids, strata = NULL) svydesign(ids, strata = strata, nest = TRUE, weights = rescaled(data$w), data = data)
data$cell <- paste(data$group, data$zone)
designs <- list(
  sandwich = linearised(~school), strata = linearised(~school, ~zone), apart = linearised(~school, ~group),
  apart_strata = linearised(~school, ~cell), persons = linearised(~1, ~group)
)
zones <- svydesign(~school, strata = ~zone, weights = ~w, data = data)
fay <- as.svrepdesign(zones, type = "Fay", fay.rho = 0.5, mse = TRUE)
cat(jsonlite::toJSON(auto_unbox = TRUE, digits = 12, c(lapply(designs, function(design) as.numeric(SE(svytotal(~influence, design)))), list(
  mean = full$par[1],
  df = lapply(c(designs, list(jackknife = zones, fay = fay)), degf),
  jackknife = by_replicates(as.svrepdesign(zones, type = "JKn", mse = TRUE)),
  fay = by_replicates(fay),
  fay_weights = unname(weights(fay, "analysis")),
  fay_multiplier = fay$scale
))))
