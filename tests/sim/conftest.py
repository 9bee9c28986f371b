# SPDX-License-Identifier: MIT
from .driving import drive, gpu
from .remote import rm, start

__all__ = ["drive", "gpu", "rm", "start"]
