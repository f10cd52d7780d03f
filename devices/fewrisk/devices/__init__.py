"""Device profiles, and what a model takes of a device."""

from fewrisk.devices.profile import Profile, load_profile, profile_files

__all__ = ["Profile", "load_profile", "profile_files"]
