"""A covariance whose bias and degrees of freedom depend on the contrast, and the joint tests that go with it.

A variance estimate is a quadratic form in the errors. Under a working model for them its matrix is K, and

    bias = tr K / (the true variance),    df = (tr K)² / ‖K‖².
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Protocol, Self

import numpy as np
from scipy.special import fdtri

from regband.arrays import Array, column_dots, quadratic
from regband.covariance.base import NO_TEST, Along, Covariance, Joint, Sampling, Student, each
from regband.frozen import frozen_by_name


class Squares(Protocol):
    """‖K‖², which is a polynomial of degree 4 in the direction."""

    def __call__(self, directions: Array, length: Array, rows: int) -> Array:
        """For each direction, whose c'c is `length`. They are some of `rows` in all."""

    def summed(self, basis: Array) -> float:
        """For the sum of the variances in these orthonormal directions."""

    def without_rows(self) -> "Squares": ...


@frozen_by_name
class Adjusted(Covariance, ABC):
    trace_form: Array  # tr K = c'Fc
    squares: Squares

    @abstractmethod
    def student(self, along: Along, length: Array, squares: Array, terms: int = 1) -> Student:
        """For some contrasts, or for the sum of the variances of several `terms`."""

    def sampling(self, directions: Array, rows: int = 0) -> Student:
        length = column_dots(directions, directions)
        return self.student(each(directions), length, self.squares(directions, length, rows))

    def summed(self, basis: Array) -> Student:
        """The sum of the variances in orthonormal directions, treated as one variance."""
        if basis.shape[1] == 1:
            return self.sampling(basis)
        length, squares = np.array([[basis.shape[1]], [self.squares.summed(basis)]], float)
        return self.student(lambda form: quadratic(form, basis).sum(keepdims=True), length, squares, basis.shape[1])

    def test(self, basis: Array, values: Array) -> Joint:
        """F = d'd / tr V (Brunner, Dette and Munk, 1997). Wald's statistic would invert V, which is too noisy."""
        matrix, summed = basis.T @ self.matrix @ basis, self.summed(basis)
        if not summed.std_error[0] > 0:
            return NO_TEST
        statistic = summed.statistic(np.sqrt([values @ values]))[0] ** 2
        return Joint.of(statistic, 1 / ((matrix / np.trace(matrix)) ** 2).sum(), summed.df[0])

    def band(self, line: Sampling, level: float) -> Array:
        """Working and Hotelling's rule, with each row's own df."""
        rank, grid = len(self.matrix) + self.absorbed, np.linspace(1e-9, 1, 400)
        critical = np.exp(np.interp(1 / line.student.df, grid, np.log(rank * fdtri(rank, 1 / grid, level)) / 2))
        result: Array = critical / np.sqrt(line.student.bias)
        return result

    def without_rows(self) -> Self:
        return replace(self, squares=self.squares.without_rows())
