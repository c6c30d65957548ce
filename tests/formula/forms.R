# What R says about offsets, comparisons, natural splines and other functions. Run from this folder: Rscript forms.R
suppressMessages({library(splines); library(jsonlite)})
d <- read.csv("../reference/table.csv")
new <- data.frame(x = c(-3, 5, 14), z = c(0.01, 1, 30), u = c(0.2, 0.5, 0.9), g = c("a", "c", "b"), h = c("yes", "no", "no"))
formulas <- c(
  "y ~ ns(x)", "y ~ ns(x, df = 2)", "y ~ ns(x, 3)", "y ~ ns(z, df = 7) + g", "y ~ ns(x, knots = c(4, 6)) * h",
  "y ~ ns(log(z), df = 4)", "y ~ x + offset(z)", "log(y) ~ 0 + g + offset(log(z)) + offset(2 * u)", "y ~ offset(x)",
  "y ~ x + I(x > 5)", "y ~ 0 + I(x <= 5)", "y ~ z:I(x >= 2 * u + 4)", "y ~ x * I(g == 'b')", "y ~ I(h != 'no') + I(g < 'c')",
  "y ~ x + I((x - 5) * (x > 5))", "y ~ I((g == 'a') + (g == 'b'))", "I(y > 22) ~ x",
  "y ~ sin(2 * pi * u) + cos(2 * pi * u) + asinh(x - 5)", "log(y, 10) ~ log(z, base = 3) + log(u, base = 2)")
writeLines(toJSON(list(version = R.version.string, new = new, cases = lapply(formulas, function(f) {
  m <- lm(as.formula(f), d)
  list(formula = f, names = I(names(coef(m))), coef = I(unname(coef(m))), sigma = sigma(m), predict = unname(predict(m, new)))
})), digits = NA, auto_unbox = TRUE, dataframe = "columns", pretty = TRUE), "forms.json")
