"""The child process: a file comes in; a line with its media type, then its content, goes out."""

import faulthandler
import re
import sys

from bot.formats.limits import MAX_MEMORY_BYTES, REFUSED, UnreadableError


def _restrain(seconds: float) -> None:
    # The parent stops a slow child. This is for one whose parent was killed.
    faulthandler.dump_traceback_later(seconds + 5, exit=True)
    if sys.platform == "linux":
        import resource

        allowed, _ = resource.getrlimit(resource.RLIMIT_AS)
        if allowed == resource.RLIM_INFINITY or allowed > MAX_MEMORY_BYTES:
            resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))


def _parse(reader: str, data: bytes) -> tuple[str, bytes]:
    if reader == "picture":
        from bot.formats.pictures import read_picture

        return read_picture(data)
    if reader == "avatar":
        from bot.formats.pictures import read_avatar

        return "image/png", read_avatar(data)
    if reader == "pdf":
        from bot.formats.pdf import read_pdf

        text = read_pdf(data)
    else:
        from bot.formats.word import read_word

        text = read_word(data)
    text = re.sub(r"\r\n?", "\n", text)
    return "text/plain", re.sub(r"[\x00-\x08\x0e-\x1f\ud800-\udfff]", "", text).encode()


def main(reader: str, seconds: str) -> None:
    _restrain(float(seconds))
    try:
        label, content = _parse(reader, sys.stdin.buffer.read())
    except UnreadableError as error:
        label, content = REFUSED, str(error).encode()
    sys.stdout.buffer.write(label.encode() + b"\n" + content)


if __name__ == "__main__":
    main(*sys.argv[1:])
