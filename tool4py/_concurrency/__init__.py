"""Worker threads and the background loop, under trio or asyncio."""
