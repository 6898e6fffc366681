"""Connections to a vessel's equipment, shared by sources and outlets."""
