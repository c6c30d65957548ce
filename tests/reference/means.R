# Makes means.json: what emmeans and car say about table.csv. Run from this folder: Rscript means.R
# Needs emmeans, car and jsonlite (Debian: r-cran-*).
suppressMessages({library(emmeans); library(car)})
set.seed(1)
d <- read.csv("table.csv")
d$k <- factor(d$k)
columns <- function(table, ...) lapply(list(...), function(name) as.data.frame(table)[[name]])
tested <- function(table) columns(summary(table, infer = TRUE), estimate = "estimate", std_error = "SE", conf_low = "lower.CL", p_value = "p.value")

m <- lm(y ~ g * x + h * k + z, d)
# Over the rows used, which for a linear model is the grid with each other factor at its share of the rows.
means <- suppressMessages(emmeans(m, ~ g, weights = "proportional"))
logs <- suppressMessages(emmeans(lm(log(y) ~ g + x, d), ~ g))
a <- head(Anova(m), -1)
weighted <- lm(y ~ g + x, d, weights = w)
out <- list(
  version = paste("emmeans", packageVersion("emmeans")),
  means = columns(means, estimate = "emmean", std_error = "SE", conf_low = "lower.CL"),
  at = columns(emmeans(m, ~ x | g, at = list(x = c(2, 8)), weights = "proportional"), estimate = "emmean", std_error = "SE"),
  tukey = tested(pairs(means, reverse = TRUE)),
  dunnett = tested(contrast(means, "trt.vs.ctrl", ref = 2, adjust = "mvt")),
  slopes = columns(emtrends(m, ~ g, var = "x"), estimate = "x.trend", std_error = "SE"),
  geometric = columns(summary(logs, type = "response"), estimate = "response", std_error = "SE", conf_low = "lower.CL"),
  ratios = columns(confint(pairs(logs, reverse = TRUE), type = "response"), estimate = "ratio", conf_low = "lower.CL"),
  anova = list(statistic = a$`F value`, p_value = a$`Pr(>F)`),
  figures = lapply(list(plain = m, weighted = weighted), function(m) c(summary(m)$adj.r.squared, AIC(m))))
writeLines(jsonlite::toJSON(out, digits = NA, auto_unbox = TRUE, pretty = TRUE), "means.json")
