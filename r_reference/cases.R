# The cases of cases.json: their data, and the reference's answer. Source two_step.R first.

# A table with a `group` column and the items. Real data come from their R packages, the rest from data/.
case_data <- function(name, folder) {
  packaged <- function(set, package) get(utils::data(list = set, package = package, envir = environment()))
  if (name == "fims") {
    fims <- packaged("data.fims.Aus.Jpn.scored", "TAM")
    return(data.frame(group = c("Australia", "Japan")[fims$country], fims[startsWith(names(fims), "M1")]))
  }
  if (name %in% c("pirls", "pirls_first_20")) {
    pirls <- packaged("data.pirlsmissing", "sirt")
    items <- pirls[startsWith(names(pirls), "R31")]
    items[items == 9] <- NA
    chosen <- if (name == "pirls") endsWith(names(items), "M") else 1:20
    return(data.frame(group = as.character(pirls$country), items[chosen]))
  }
  utils::read.csv(file.path(folder, "data", paste0(name, ".csv")))
}

read_cases <- function(folder) jsonlite::read_json(file.path(folder, "cases.json"), simplifyVector = TRUE)

answer_json <- function(case, folder) {
  data <- case_data(case$data, folder)
  answer <- do.call(two_step, c(list(data[-1], data$group), case$options))
  answer$invariance <- cbind(model = rownames(answer$invariance), answer$invariance, row.names = NULL)
  answer$engine <- jsonlite::unbox(paste("mirt", utils::packageVersion("mirt")))
  answer$script_md5 <- unname(tools::md5sum(file.path(folder, c("two_step.R", "cases.R", "cases.json"))))
  jsonlite::toJSON(answer, digits = 6, pretty = TRUE)
}
