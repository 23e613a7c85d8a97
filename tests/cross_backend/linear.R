# The anchored linear model in lavaan, by full information and with sandwich errors, and the four global models.
#   Rscript linear.R data.csv ANCHOR,ANCHOR,...
arguments <- commandArgs(TRUE)
data <- read.csv(arguments[1])
items <- grep("^q", names(data), value = TRUE)
data[items] <- scale(data[items])
others <- setdiff(items, strsplit(arguments[2], ",")[[1]])
fit <- function(equal, ...) {
  suppressWarnings(lavaan::cfa(paste("trait =~", paste(items, collapse = " + ")), data, group = "group", std.lv = TRUE,
                               missing = "ml", group.equal = equal, ...))
}
ties <- c("loadings", "intercepts", "residuals")
anchored <- fit(ties[1:2], group.partial = c(paste("trait =~", others), paste(others, "~ 1")), estimator = "MLR")
log_likelihoods <- sapply(0:3, function(n) fit(c("", ties[seq_len(n)]), se = "none")@loglik$loglik)
parameters <- lavaan::parameterEstimates(anchored)[c("lhs", "op", "rhs", "group", "est", "se")]
cat(jsonlite::toJSON(list(parameters = parameters, log_likelihoods = log_likelihoods), digits = NA))
