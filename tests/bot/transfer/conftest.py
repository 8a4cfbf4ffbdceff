from tests.bot.session.conftest import play

__all__ = ["play"]
