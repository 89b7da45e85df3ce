"""Prefect flows: order, retries and artifacts. No measuring."""
