"""Upgrade studies from earlier formats to the current one."""
