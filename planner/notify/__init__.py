"""The edge to a webhook. docs/checks.md describes what is sent."""

from planner.notify.webhook import VARIABLE, Delivery, Notice, Webhook, WebhookError, webhook_in

__all__ = ["VARIABLE", "Delivery", "Notice", "Webhook", "WebhookError", "webhook_in"]
