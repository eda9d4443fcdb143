"""The ready model, `general`: shipped as its difference from an encoder on the Hub, and assembled at its first use."""

from charas_fast.ready.assembly import is_ready, resolve

__all__ = ["is_ready", "resolve"]
