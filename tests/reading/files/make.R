# Writes the files beside this script, which no Python library can write: Rscript make.R. Needs R's haven.
library(haven)
plain <- data.frame(country = rep(c("Peru", "Côte d'Ivoire"), each = 4), a = c(0L, 1L, NA, 1L, 0L, 0L, 1L, 1L),
                    b = c(1, 0, 1, NA, 2, 0, 1, 2), c = c(TRUE, FALSE, TRUE, TRUE, NA, FALSE, FALSE, TRUE))

factors <- transform(plain, country = factor(country), a = factor(a, levels = c(1, 0)), b = ordered(b))
saveRDS(tibble::as_tibble(factors), "factors.rds")

spss <- plain
spss$country <- labelled(rep(c(604, 384), each = 4), setNames(c(384, 604), c("Côte d'Ivoire", "Peru")))
spss$a <- labelled_spss(replace(as.numeric(plain$a), 3, 9), c(wrong = 0, right = 1, omitted = 9), na_values = 9)
spss$b <- labelled_spss(replace(plain$b, 4, 96), na_range = c(90, Inf))
saveRDS(spss, "labelled.rds", compress = "xz")

study <- list(scored = plain, key = c(1, 2))
scores <- as.matrix(plain[-1])
storage.mode(scores) <- "integer"
save(study, scores, file = "several.RData")

tagged <- transform(plain, a = replace(as.numeric(a), 3, tagged_na("M")))
suppressWarnings(write_sas(tagged, "tagged.sas7bdat"))
write_xpt(tagged, "tagged.xpt")
