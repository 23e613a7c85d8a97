# The R side of the backend. It receives numbers only, so no name of the user's can mean anything to mirt.

# mirt's version and "", or "" and why it cannot be loaded.
load_mirt <- function() {
  tryCatch({
    suppressMessages(loadNamespace("mirt"))
    c(sprintf("%s on R %s", getNamespaceVersion("mirt"), getRversion()), "")
  }, error = function(error) c("", conditionMessage(error)))
}

itemtypes <- c("2PL", "Rasch", "gpcm", "graded", "3PL")

# `scores` holds a row per person, NaN where missing; `sizes` counts each group's rows; `types` picks from `itemtypes`.
# `slots` and `start` run over each group's a1s, ds, logits of g, mean and variance. Parameters that share a slot are
# tied, and those in slot -1 are fixed. So do `prior_means` and `prior_sds`, which are NaN where there is no prior.
# Without `grid` (lower end, upper end, nodes), mirt's defaults apply.
fit_model <- function(scores, sizes, types, slots, errors, weights = NULL, start = NULL, grid = NULL,
                      tolerance = NULL, cycles = NULL, newton = NULL, prior_means = NULL, prior_sds = NULL) {
  data <- matrix(as.integer(scores), nrow = sum(sizes), byrow = TRUE)
  colnames(data) <- paste0("item", seq_len(ncol(data)))
  labels <- paste0("group", seq_along(sizes))
  group <- factor(rep(labels, sizes), labels)
  run <- function(...) {
    mirt::multipleGroup(data, 1, group, itemtype = itemtypes[types], survey.weights = weights, verbose = FALSE, ...)
  }

  table <- run(pars = "values")
  # An ordered item has d1, d2 and so on. The d0 of a partial credit item is always 0.
  kind <- match(sub("^d[1-9][0-9]*$", "d", table$name), c("a1", "d", "g", "MEAN_1", "COV_11"))
  kind[table$name == "g" & !table$item %in% colnames(data)[itemtypes[types] == "3PL"]] <- NA
  rows <- order(match(table$group, labels), kind, na.last = NA)
  if (length(rows) != length(slots)) stop("an item has other categories than expected")
  free <- slots >= 0
  table$est[rows] <- free
  # The table holds g itself, but its prior and its covariance are those of the logit.
  is_g <- table$name[rows] == "g"
  if (length(start)) {
    start[is_g] <- stats::plogis(start[is_g])
    table$value[rows] <- ifelse(is.na(start), table$value[rows], start)
  }
  if (length(prior_sds)) {
    has <- !is.na(prior_sds)
    table[rows[has], c("prior.type", "prior_1", "prior_2")] <- list("norm", prior_means[has], prior_sds[has])
  }
  sets <- unname(split(table$parnum[rows][free], slots[free]))
  ties <- sets[lengths(sets) > 1]

  fit <- if (is.null(grid)) {
    # The keyword also gives the means the starting values that they have in an ordinary call.
    keyword <- if (any(table$est[table$name == "MEAN_1"])) "free_means" else ""
    run(pars = table, constrain = ties, SE = errors > 0, invariance = keyword)
  } else {
    run(pars = table, constrain = ties, SE = errors > 0, TOL = tolerance, quadpts = grid[3],
        optimizer = if (newton) "NR", control = if (newton) list(maxit = 1) else list(),
        technical = list(theta_lim = grid[1:2], NCYCLES = cycles))
  }
  if (is.null(fit)) stop("the log-likelihood is not a number")

  values <- mirt::mod2values(fit)$value[rows]
  values[is_g] <- stats::qlogis(values[is_g])
  numbers <- list(values = values, log_likelihood = mirt::extract.mirt(fit, "logLik"),
                  converged = mirt::extract.mirt(fit, "converged"), n_parameters = mirt::extract.mirt(fit, "nest"))
  if (errors > 0 && isTRUE(mirt::extract.mirt(fit, "secondordertest"))) {
    covariance <- mirt::extract.mirt(fit, "vcov")
    # A label is a name and the numbers of the parameters that it stands for, such as a1.1.27.
    first <- as.integer(vapply(strsplit(colnames(covariance), ".", fixed = TRUE), `[`, "", 2))
    by_slot <- order(slots[match(first, table$parnum[rows])])
    numbers$covariance <- covariance[by_slot, by_slot]
  }
  lapply(numbers, as.double)
}

# The results, what R said on the way, and the error if there was one. Nothing reaches the console.
guarded_fit <- function(...) {
  said <- character()
  collect <- function(restart) function(condition) {
    said <<- union(said, conditionMessage(condition))
    tryInvokeRestart(restart)
  }
  tryCatch({
    numbers <- withCallingHandlers(fit_model(...), warning = collect("muffleWarning"),
                                   message = collect("muffleMessage"))
    list(numbers, said, character())
  }, error = function(error) list(NULL, said, conditionMessage(error)),
     interrupt = function(interrupt) list(NULL, said, "interrupted"))
}
