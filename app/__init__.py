"""The web application: models, competition rules, pages and API."""
