"""Amortization schedules, projections, cash flows and rates of return, as pure functions on arrays.

Rates are annual fractions. An array of cash flows has one row per month, starting with the purchase (negative) at
month 0; further axes index loans or portfolios.
"""
