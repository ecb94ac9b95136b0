"""TLS settings for streams."""

from ._native import Tls as Tls
