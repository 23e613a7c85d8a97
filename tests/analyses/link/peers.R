# What mirt, TAM and sirt make of the files in a folder. Everything is written back there.
setwd(commandArgs(TRUE)[1])
data <- read.csv("data.csv")
answers <- data[names(data) != "group"]
first <- answers[data$group == "s1", ]
keep <- function(table, name) {
  write.csv(table, paste0(name, ".csv"))
  saveRDS(table, paste0(name, ".rds"))
}

# Tables, as users write them.
for (type in c("graded", "gpcm")) {
  types <- ifelse(sapply(first, max) > 1, type, "2PL")
  fit <- mirt::mirt(first, 1, types, SE = TRUE, verbose = FALSE)
  keep(mirt::coef(fit), paste0(type, "-intervals"))
  keep(mirt::coef(fit, simplify = TRUE), paste0(type, "-simple"))
  keep(mirt::coef(fit, simplify = TRUE, IRTpars = TRUE)$items, paste0(type, "-irt"))
  keep(mirt::coef(fit, printSE = TRUE), paste0(type, "-errors"))
  keep(mirt::coef(fit, printSE = TRUE, IRTpars = TRUE), paste0(type, "-irt-errors"))
  keep(mirt::coef(fit, printSE = TRUE, as.data.frame = TRUE), paste0(type, "-frame"))
  keep(mirt::mod2values(fit), paste0(type, "-values"))
}
fit <- mirt::multipleGroup(answers, 1, data$group, itemtype = "Rasch", verbose = FALSE)
keep(mirt::coef(fit), "groups-list")
keep(mirt::coef(fit, simplify = TRUE), "groups-simple")
keep(mirt::mod2values(fit), "groups-values")
control <- list(progress = FALSE, conv = 1e-6, convD = 1e-7, nodes = seq(-7, 7, len = 57))
fit <- TAM::tam.mml(first, control = control)
keep(fit$xsi, "pcm-xsi")
keep(fit$item, "pcm-item")
keep(TAM::tam.mml(first, irtmodel = "PCM2", control = control)$xsi, "pcm-steps")
fit <- TAM::tam.mml.2pl(first, irtmodel = "GPCM", control = control)
keep(fit$item, "gpcm-tam-item")
keep(fit$item_irt, "gpcm-tam-irt")

# The second group on the scale of a partial credit bank.
bank <- read.csv("bank.csv")
second <- answers[data$group == "s2", ]
places <- match(paste0(bank$item, "_Cat", bank$boundary), rownames(readRDS("pcm-xsi.rds")))
fit <- TAM::tam.mml(second, xsi.fixed = cbind(places, bank$intercept), beta.fixed = FALSE, control = control)
keep(fit$xsi, "fixed-xsi")
write.csv(data.frame(mean = fit$beta[1], variance = fit$variance[1]), "fixed-moments.csv")

# Classical links.
data(data.pisaPars, package = "sirt")
save(data.pisaPars, file = "pisa.rda")
rasch <- sirt::equating.rasch(data.pisaPars[c(1, 3)], data.pisaPars[c(1, 4)])$B.est
sink(nullfile())
jackknife <- sirt::equating.rasch.jackknife(data.pisaPars[c(2, 3, 4, 1)], display = FALSE)$descriptives
sink()
write.csv(cbind(rasch, error = jackknife$linkerror.jackknife), "pisa-links.csv")
# linking_2groups lays its grid on its second group's scale, so the reference goes there.
pairs <- read.csv("pairs.csv")
curves <- sapply(c("Hae", "SL"), function(m) sirt:::linking_2groups(pairs, m, Theta = seq(-4, 4, len = 100))$par)
write.csv(curves, "curve-links.csv")

# Alignment of many groups.
aligned <- sirt::invariance.alignment(as.matrix(read.csv("slopes.csv")), -as.matrix(read.csv("intercepts.csv")), meth = 2)
write.csv(aligned$pars, "aligned.csv")
