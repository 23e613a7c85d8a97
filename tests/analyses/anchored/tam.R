# TAM's weighted likelihood estimates and their reliability at given parameters, for each group in a JSON file.
answer <- function(case) {
  scores <- as.data.frame(case$scores)
  top <- max(lengths(case$d))
  padded <- t(sapply(case$d, function(d) c(0, d, rep(NA, top - length(d)))))
  slopes <- array(outer(case$slopes, 0:top) * !is.na(padded), c(nrow(padded), top + 1, 1))
  model <- list(resp = scores, AXsi = replace(padded, is.na(padded), -99), B = slopes)
  found <- TAM::tam.mml.wle2(model, convM = 1e-7, Msteps = 200, progress = FALSE)
  list(wle = found$theta, se = found$error, reliability = TAM::WLErel(found$theta, found$error))
}

cases <- jsonlite::fromJSON(commandArgs(TRUE), simplifyDataFrame = FALSE)
cat(jsonlite::toJSON(lapply(cases, answer), digits = NA))
