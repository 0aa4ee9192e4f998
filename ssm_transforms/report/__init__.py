"""A report, rendered for terminals, browsers, pull requests and spreadsheets."""
