"""Alembic migrations. `caloarena.app.database.migrate` runs them at every start."""
