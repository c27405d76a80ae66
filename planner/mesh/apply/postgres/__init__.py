"""Keeps other people's views and grants through an apply on Postgres."""
