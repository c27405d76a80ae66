"""Who reads past the project's edge, and the versions and deprecations that they live through."""
