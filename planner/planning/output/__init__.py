"""Plans and their outcomes, as terminal text and Markdown."""
