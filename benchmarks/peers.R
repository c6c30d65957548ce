# Times lm and estimatr on a table of doubles that speed.py wrote. Arguments: file, rows, formula, column names.
arguments <- commandArgs(TRUE)
rows <- as.integer(arguments[2])
formula <- as.formula(arguments[3])
input <- file(arguments[1], "rb")
d <- as.data.frame(sapply(arguments[-(1:3)], function(name) readBin(input, "double", rows), simplify = FALSE))
if (!is.null(d$g)) d$g <- factor(d$g)
w <- d$w
best <- function(call) {
  times <- c()
  while (!length(times) || (length(times) < 2 && times[1] < 5) || sum(times) < 0.5) {
    start <- Sys.time()
    call()
    times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  }
  min(times)
}
invisible(loadNamespace("estimatr"))
cat(best(function() confint(lm(formula, d, weights = w))),
    best(function() estimatr::lm_robust(formula, d, weights = w, se_type = "HC3")))
