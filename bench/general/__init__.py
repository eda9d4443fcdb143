"""Trains, packs and scores the ready model. docs/general.md gives the method."""
