# Writes panel.csv, a made-up unbalanced panel with singletons, and panels.json, what fixest says about it.
# Run `Rscript panels.R` in this folder. It was last run with fixest 0.14.2.
library(fixest)
setFixest_notes(FALSE)
set.seed(1)
d <- expand.grid(year = 2001:2008, firm = 1:40)
d <- d[runif(nrow(d)) < 0.75 & (d$firm < 38 | d$year == 2003), ]
n <- nrow(d)
d$state <- (d$firm - 1) %/% 4
d$boss <- sample(60, n, replace = TRUE)
d$w <- round(runif(n, 0.5, 3), 2)
d$x <- round(rnorm(n) + sin(d$firm) + (d$year - 2004) / 4, 3)
d$z <- round(rexp(n), 3)
d$y <- round(d$x - d$z / 2 + cos(d$firm) + sin(d$year) + rnorm(n) * (1 + d$firm / 30), 3)
write.csv(d, "panel.csv", row.names = FALSE)

effects <- c("", "firm", "firm + year", "firm + state^year", "firm + year + boss", "year")
clusters <- list(NULL, "firm", "state", "year", c("firm", "year"), c("state", "year"))
lines <- c()
for (effect in effects) for (cluster in clusters) for (weighted in c(FALSE, TRUE)) {
  formula <- paste("y ~ x + z", if (nzchar(effect)) paste("|", effect))
  vcov <- if (is.null(cluster)) "iid" else reformulate(cluster)
  # By default fixest takes the effects to be connected. The textbook's df use their exact rank, as lm does.
  fit <- feols(as.formula(formula), d, weights = d$w^weighted, vcov = vcov, fixef.tol = 1e-10,
               ssc = ssc(K.exact = is.null(cluster) && grepl("state", effect)))
  numbers <- function(values) paste0("[", paste(sprintf("%.12g", values), collapse = ", "), "]")
  lines <- c(lines, sprintf(
    '{"formula": "%s", "cluster": [%s], "weighted": %s, "estimate": %s, "std_error": %s, "conf_high": %s}',
    sub("^", ":", formula, fixed = TRUE), paste(sprintf('"%s"', cluster), collapse = ", "), tolower(weighted),
    numbers(coef(fit)), numbers(se(fit)), numbers(confint(fit)[, 2])
  ))
}
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), "panels.json")
