# Makes from_r.json: what each R call in the table of docs/from-r.md says about table.csv.
# Run from this folder: Rscript from_r.R. A call whose package is not installed keeps its earlier answer.
d <- read.csv("table.csv")
m <- lm(y ~ g + x, d)
new <- data.frame(g = c("a", "c"), x = c(2, 7))

page <- readLines("../../docs/from-r.md")
rows <- page[grep("^## The same numbers", page):grep("^## The same job", page)]
calls <- sapply(strsplit(grep("^\\|.*`", rows, value = TRUE), " | ", fixed = TRUE), `[`, 2)
calls <- gsub("`|\\\\", "", calls)

named <- function(table, ...) lapply(list(...), function(column) unname(as.data.frame(table)[[column]]))
tested <- function(table) named(table, estimate = 1, std_error = 2, p_value = 4)

# The answer, under the names of regband's columns.
numbers <- function(call, answer) {
  if (inherits(answer, "summary.lm")) return(tested(coef(answer)))
  if (inherits(answer, "glm")) return(tested(coef(summary(update(answer, epsilon = 1e-14)))))
  if (inherits(answer, c("lm", "lm_robust"))) return(tested(coef(summary(answer))))
  if (inherits(answer, "fixest")) return(tested(fixest::coeftable(answer)))
  if (inherits(answer, "lmList")) return(tested(do.call(rbind, lapply(answer, function(each) coef(summary(each))))))
  if (inherits(answer, "anova")) return(lapply(named(answer, statistic = grep("^F", names(answer)), p_value = "Pr(>F)"), na.omit))
  if (inherits(answer, "emmGrid")) return(named(confint(answer), estimate = 2, std_error = "SE", conf_low = "lower.CL"))
  if (inherits(answer, "slopes")) return(named(answer, estimate = "estimate", std_error = "std.error"))
  if (startsWith(call, "clubSandwich")) return(named(answer, std_error = "SE", df = "df_Satt", p_value = "p_Satt"))
  if (startsWith(call, "sandwich")) return(list(std_error = unname(sqrt(diag(answer)))))
  if (startsWith(call, "confint")) return(named(answer, conf_low = 1, conf_high = 2))
  if (grepl("confidence", call)) return(named(answer, conf_low = "lwr", conf_high = "upr"))
  if (grepl("prediction", call)) return(named(answer, pred_low = "lwr", pred_high = "upr"))
  list(value = answer)
}

earlier <- if (file.exists("from_r.json")) jsonlite::fromJSON("from_r.json")
answers <- sapply(calls, simplify = FALSE, function(call) {
  package <- regmatches(call, regexpr("\\w+(?=::)", call, perl = TRUE))
  if (length(package) && !requireNamespace(package, quietly = TRUE)) return(earlier[[call]])
  numbers(call, eval(str2lang(call), globalenv()))
})
writeLines(jsonlite::toJSON(Filter(length, answers), digits = NA, pretty = TRUE), "from_r.json")
