# Makes table.csv, which is made up, and r.json, which is what R says about it.
# Run from this folder: Rscript make.R
# Needs sandwich, clubSandwich, lmtest, car, boot and jsonlite (Debian: r-cran-*).
suppressMessages({library(sandwich); library(clubSandwich); library(lmtest); library(car); library(boot); library(splines)})
set.seed(1)
n <- 90
d <- data.frame(
  x = round(rnorm(n, 5, 2), 3), z = round(rlnorm(n), 3), u = round(runif(n), 3), k = sample(c(2, 10, 30), n, TRUE),
  g = sample(c("a", "b", "c"), n, TRUE), h = sample(c("no", "yes"), n, TRUE),
  firm = sample(sprintf("f%02d", 1:12), n, TRUE, prob = 1:12 + 3), t = sample(n), w = round(runif(n, 0.5, 4), 2))
d$y <- round(with(d, 12 + 2 * x - 0.5 * z + (g == "b") * 3 + rnorm(n) * (1 + 2 * u)), 3)
write.csv(d, "table.csv", row.names = FALSE)
new <- data.frame(x = c(1, 5, 12), z = c(0.5, 1, 3), u = c(0.2, 0.5, 0.9), k = c(2, 30, 10), g = c("a", "c", "b"),
                  h = c("yes", "no", "no"), w = c(1, 2, 0.5))
out <- list(version = R.version.string, new = new)

formulas <- c(
  "y ~ 1", "y ~ x + g", "y ~ 0 + x", "y ~ x - 1 + g", "y ~ g * h", "y ~ g:h + x - 1", "y ~ x:g", "y ~ x * g - g", "y ~ g / x",
  "y ~ (g + h) / x", "y ~ (x + z + g)^2", "y ~ (x + z + u + h)^3 - x:z", "y ~ x:z + g + z", "y ~ 0 + x:g + h", "y ~ x:z + x:g",
  "y ~ h:g + g", "y ~ -1 + g + h", "y ~ 0 + x + 1", "y ~ factor(k) * x", "y ~ poly(x, 3) + g", "y ~ poly(x, 2) * h",
  "y ~ poly(x, 2, raw = TRUE)", "y ~ bs(x, df = 6)", "y ~ bs(z, df = 4, degree = 2)", "y ~ bs(x, knots = c(4, 6))", "y ~ bs(u)",
  "y ~ scale(x) + I(scale(z)^2)", "log(y) ~ log2(z) + sqrt(u) + exp(-u^2) + abs(x - 5)", "I(y / z) ~ I(x^2 / 2 - z * u) + log1p(z) + log10(z)",
  "y ~ . - firm - t - w", "y ~ g + h + g:h:x")
out$formulas <- lapply(formulas, function(f) {
  m <- lm(as.formula(f), d)
  list(formula = f, names = I(names(coef(m))), coef = I(unname(coef(m))), sigma = sigma(m), r_squared = summary(m)$r.squared,
       fitted = unname(fitted(m)[1:5]), predict = unname(suppressWarnings(predict(m, cbind(new, firm = "f01", t = 1)))))
})

interval <- function(m, V, df) {
  se <- sqrt(diag(V))
  list(std_error = unname(se), conf_low = unname(coef(m) - qt(0.975, df) * se), p_value = unname(2 * pt(-abs(coef(m) / se), df)))
}
for (weighted in c(FALSE, TRUE)) {
  weight <- if (weighted) d$w else rep(1, n)
  m <- lm(y ~ x + z + g, d, weights = weight)
  methods <- list(classical = interval(m, vcov(m), n - 5), cr1 = interval(m, vcovCL(m, cluster = d$firm, type = "HC1"), 11))
  for (kind in 0:3) methods[[paste0("hc", kind)]] <- interval(m, vcovHC(m, paste0("HC", kind)), n - 5)
  scaled <- lm(I(sqrt(weight) * d$y) ~ 0 + I(sqrt(weight) * model.matrix(m)))
  cr2 <- coef_test(scaled, vcov = "CR2", cluster = d$firm)
  methods$cr2 <- interval(m, diag(cr2$SE^2), cr2$df_Satt)
  ordered <- lm(y ~ x + z + g, d[order(d$t), ], weights = weight[order(d$t)])
  methods$`newey-west` <- interval(m, NeweyWest(ordered, lag = 3, prewhite = FALSE), n - 5)
  own <- if (weighted) new$w else 1
  out[[if (weighted) "weighted" else "plain"]] <- list(
    methods = methods, confidence = unname(predict(m, new, interval = "confidence", level = 0.9)),
    prediction = unname(predict(m, new, interval = "prediction", level = 0.9, weights = own)),
    anova = unlist(anova(update(m, . ~ . - g), m)[2, c("F", "Pr(>F)")], use.names = FALSE),
    vif = unname(vif(m)[, 3]^2), cook = max(cooks.distance(m)), studentized = max(abs(rstudent(m))))
}

m <- lm(y ~ x + z + u + g, d)
out$tests <- list(
  `breusch-pagan` = bptest(m)$p.value, reset = resettest(m)$p.value, `shapiro-wilk` = shapiro.test(resid(m))$p.value,
  `breusch-godfrey` = bgtest(m)$p.value)
out$durbin_watson <- unname(unlist(dwtest(m, alternative = "two.sided")[c("statistic", "p.value")]))
out$reset_no_intercept <- resettest(lm(y ~ 0 + x + z, d))$p.value
out$hypothesis <- unlist(linearHypothesis(m, c("x = 2", "z + u = 0"), vcov. = vcovHC(m, "HC1"))[2, c("F", "Pr(>F)")], use.names = FALSE)
out$htz <- unlist(Wald_test(m, constrain_zero(c("u", "gb", "gc")), vcov = "CR2", cluster = d$firm, test = "HTZ")[c("Fstat", "df_denom", "p_val")], use.names = FALSE)
out$type_two <- lapply(c("y ~ g * h + x", "y ~ x * g * h", "y ~ poly(x, 2) * h + z", "y ~ firm * h"), function(f) {
  a <- head(suppressMessages(Anova(lm(as.formula(f), d), type = 2)), -1)
  list(formula = f, terms = rownames(a), statistic = a$`F value`, df = a$Df, p_value = a$`Pr(>F)`)
})

slope <- function(data, rows) {
  m <- lm(y ~ x + z, data[rows, ])
  c(coef(m)[3], vcovHC(m, "HC0")[3, 3])
}
pairs <- boot(d, slope, R = 40000)
ci <- boot.ci(pairs, type = c("perc", "bca", "stud"), L = empinf(pairs, type = "jack"))
out$pairs <- list(percentile = ci$percent[4:5], bca = ci$bca[4:5], studentized = ci$student[4:5], std_error = sd(pairs$t[, 1]))
m <- lm(y ~ x + z, d)
pool <- resid(m) / sqrt(1 - hatvalues(m))
resampled <- boot(pool - mean(pool), function(e, rows) {
  again <- lm(fitted(m) + e[rows] ~ d$x + d$z)
  c(coef(again)[3], vcov(again)[3, 3])
}, R = 40000)
ci <- boot.ci(resampled, type = c("perc", "stud"), t0 = coef(m)[3], t = resampled$t[, 1], var.t0 = vcov(m)[3, 3], var.t = resampled$t[, 2])
out$residual <- list(percentile = ci$percent[4:5], studentized = ci$student[4:5], std_error = sd(resampled$t[, 1]))

writeLines(jsonlite::toJSON(out, digits = NA, auto_unbox = TRUE, dataframe = "columns", na = "null", pretty = TRUE), "r.json")
