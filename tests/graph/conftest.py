"""Fixtures for the passes on graphs."""

import pytest

from loopweave._graph.passes import integer_products, quantize


@pytest.fixture(params=["host", "u8s8", "s8s8", "s16"])
def kind(request, monkeypatch):
    """Another processor's choice of product runs here spelled out."""
    if request.param != "host":
        for module in (quantize, integer_products):
            monkeypatch.setattr(module, "has_dot_product", lambda kind, _: kind == request.param)
    return request.param
