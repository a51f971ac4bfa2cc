"""The smallest runtime that still runs every one of your models."""
