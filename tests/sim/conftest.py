# SPDX-License-Identifier: MIT
from .driving import drive, gpu
from .remote import facts_of, rm, start

__all__ = ["drive", "facts_of", "gpu", "rm", "start"]
