"""Decide whether compiled results agree with eager's. docs/accuracy.md describes the rule.

checker.py applies it to a `Subject`. results.py makes one from results that are at hand, and model_check.py from
a model.
"""
