"""Decide whether compiled results agree with eager's. docs/accuracy.md describes the rule.

checker.py applies it to a sequence of calls, function_check.py to a function and its inputs, and model_check.py to a
case. The first two, and all that they import, need only torch.
"""
