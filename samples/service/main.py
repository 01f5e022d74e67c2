"""Builds the service from the environment. Run it with `uvicorn samples.service.main:app`."""

import os
from pathlib import Path

from sqlalchemy.ext.asyncio import async_sessionmaker, create_async_engine

from tool4py.agent import Model, OpenAIChat

from .app import create_app
from .demo_auth import DemoAuth
from .desk import Desk
from .stand_in_model import StandInModel


def choose_model() -> Model:
    if os.environ.get("OPENAI_API_KEY"):
        return OpenAIChat(os.environ.get("OPENAI_MODEL", "gpt-4.1-mini"), timeout=60)
    return StandInModel()


folder = Path(os.environ.get("SERVICE_FOLDER", "service-data"))
if not folder.exists():
    folder.mkdir(mode=0o700, parents=True)
    (folder / ".gitignore").write_text("*\n")

engine = create_async_engine(
    os.environ.get("SERVICE_DATABASE_URL", f"sqlite+aiosqlite:///{folder / 'service.db'}")
)
desk = Desk(async_sessionmaker(engine), os.environ.get("SERVICE_STORE", folder / "tickets.db"))
app = create_app(engine, desk, choose_model(), DemoAuth(folder))
