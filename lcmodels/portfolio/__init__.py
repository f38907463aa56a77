"""Investing with a model: filters, rankings, orders, scenarios, valuations and their backtests."""
