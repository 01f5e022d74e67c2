"""A support backend for several tenants, on FastAPI and SQLAlchemy. See docs/service.md."""
