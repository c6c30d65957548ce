# Writes families.csv and families.json: Rscript families.R
library(sandwich)
library(jsonlite)
set.seed(16)
n <- 150
d <- data.frame(x = round(rnorm(n), 3), g = sample(c("a", "b", "c"), n, TRUE), firm = sample(1:15, n, TRUE),
                exposure = sample(1:9, n, TRUE), trials = sample(5:30, n, TRUE))
line <- 0.6 * d$x + 0.5 * (d$g == "b") + rnorm(15, sd = 0.4)[d$firm]
d$event <- rbinom(n, 1, plogis(line))
d$hits <- rbinom(n, d$trials, plogis(line))
d$count <- rpois(n, d$exposure * exp(line))
d$amount <- round(rgamma(n, 2) * exp(line), 4)
write.csv(d, "families.csv", row.names = FALSE)

tight <- glm.control(epsilon = 1e-14, maxit = 100)
describe <- function(fit) {
  fit <- update(fit, start = coef(fit))  # so that the weights are those at the estimate
  means <- predict(fit, d[1:3, ], type = "response", se.fit = TRUE)
  list(estimate = unname(coef(fit)), std_error = unname(sqrt(diag(vcov(fit)))), p_value = unname(coef(summary(fit))[, 4]),
       hc0 = unname(sqrt(diag(vcovHC(fit, "HC0")))), hc3 = unname(sqrt(diag(vcovHC(fit, "HC3")))),
       aic = AIC(fit), deviance = deviance(fit), null_deviance = fit$null.deviance,
       mean = unname(means$fit), mean_error = unname(means$se.fit))
}
fits <- list(
  event = glm(event ~ x + g, binomial, d, control = tight),
  share = glm(I(hits / trials) ~ x + g, binomial, d, weights = trials, control = tight),
  count = glm(count ~ x + g + offset(log(exposure)), poisson, d, control = tight),
  amount = glm(amount ~ x + g, Gamma("log"), d, control = tight),
  weighted = glm(amount ~ x + g, Gamma("log"), d, weights = 1 / exposure, control = tight),
  dummies = glm(count ~ x + g + factor(firm), poisson, d, control = tight)
)
writeLines(toJSON(lapply(fits, describe), digits = 12, auto_unbox = TRUE), "families.json")
