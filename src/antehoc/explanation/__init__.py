"""Answers, and the sums behind them."""
