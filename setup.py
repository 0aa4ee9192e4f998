"""The metadata is in pyproject.toml; Beam's --setup_file option needs this file."""

from setuptools import setup

setup()
