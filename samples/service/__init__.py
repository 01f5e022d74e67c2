"""A support backend for several tenants, on FastAPI. See docs/deploying/service.md."""
