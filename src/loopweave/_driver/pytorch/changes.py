"""Tells whether a parameter may have changed, without reading it.

A tensor's version misses writes through `.data`. But a storage that is marked copy-on-write loses that mark at any
access for writing, whichever tensor it goes through, and with no other owner nothing is copied.
"""

from __future__ import annotations

from collections.abc import Hashable
from contextlib import suppress

import torch

from loopweave._driver.pytorch.tensors import memory_of
from loopweave._runtime.platform.linux import is_private_file_mapping
from loopweave._support.mapping import digest

_TOKEN = "_loopweave_token"


def digest_of(tensor: torch.Tensor) -> bytes:
    return digest([memory_of(tensor).view("u1")])


def stamp_of(tensor: torch.Tensor) -> Hashable:
    """It is equal to an earlier one only if the elements are."""
    storage = tensor.untyped_storage()
    is_marked = torch._C._is_cow_tensor(tensor) and hasattr(storage, _TOKEN)
    if not (is_marked and storage.resizable()) and not _try_to_mark(tensor):
        return digest_of(tensor), tensor.const_data_ptr()
    return getattr(storage, _TOKEN), tensor.const_data_ptr(), None if tensor.is_inference() else tensor._version


def _try_to_mark(tensor: torch.Tensor) -> bool:
    """It fails for memory that NumPy or another process can write to, behind PyTorch's back."""
    storage = tensor.untyped_storage()
    if not storage.resizable() and not hasattr(storage, _TOKEN) and is_private_file_mapping(tensor.const_data_ptr()):
        # A checkpoint's pages cannot be marked. All of the storage's tensors follow it to its copy.
        storage._swap_data_ptr_(storage.clone())
    # Each marking has its own token, since another compiled graph may have seen the one before.
    setattr(storage, _TOKEN, object())
    if not storage.resizable() or (tensor.is_cpu and storage.is_shared()):
        return False
    with suppress(RuntimeError):
        torch._lazy_clone(tensor.detach())
    return bool(torch._C._is_cow_tensor(tensor))
