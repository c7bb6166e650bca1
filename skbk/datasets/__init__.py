"""Synthetic problems from two papers, with the networks that describe them."""

from skbk.datasets._digits import digit_network, make_digits
from skbk.datasets._rectangles import make_rectangles, rectangle_network
from skbk.datasets._student import make_student, student_network, student_posterior
from skbk.datasets._ten_nodes import make_ten_nodes, ten_nodes_posterior

__all__ = [
    "digit_network",
    "make_digits",
    "make_rectangles",
    "make_student",
    "make_ten_nodes",
    "rectangle_network",
    "student_network",
    "student_posterior",
    "ten_nodes_posterior",
]
