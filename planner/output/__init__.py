"""What every feature needs to write for people: terminal lines, Markdown, shared phrases and the webhook."""
