"""Metrics, explanations, interventions, the audit and naming."""
